//! As much CBOR as authenticators write: definite lengths only. Reading never recurses, and takes
//! time in proportion to the bytes, whatever lengths they claim.

const UNSIGNED: u8 = 0;
const NEGATIVE: u8 = 1;
const BYTES: u8 = 2;
const TEXT: u8 = 3;
const ARRAY: u8 = 4;
const MAP: u8 = 5;
const TAG: u8 = 6;
/// Far more than any map of WebAuthn's has.
const MAX_ENTRIES: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Item<'a> {
    Integer(i128),
    Bytes(&'a [u8]),
    Text(&'a [u8]),
    /// Anything else, which was passed over.
    Other,
}

/// A map in which no key comes twice.
pub(super) struct Map<'a>(Vec<(Item<'a>, Item<'a>)>);

impl<'a> Map<'a> {
    /// Takes a map from the front of `rest`.
    pub(super) fn take(rest: &mut &'a [u8]) -> Option<Self> {
        let (MAP, count @ ..=MAX_ENTRIES) = take_head(rest)? else { return None };
        let mut map = Self(Vec::new());
        for _ in 0..count {
            let key = take_item(rest).filter(|key| map.get(*key).is_none())?;
            map.0.push((key, take_item(rest)?));
        }
        Some(map)
    }

    pub(super) fn get(&self, key: Item<'_>) -> Option<Item<'a>> {
        self.0.iter().find(|(known, _)| *known == key).map(|(_, value)| *value)
    }
}

/// An item's kind, and its value, length or count.
fn take_head(rest: &mut &[u8]) -> Option<(u8, u64)> {
    let first = *rest.split_off_first()?;
    let argument = match first & 0b1_1111 {
        small @ ..24 => small.into(),
        size @ 24..28 => {
            let bytes = rest.split_off(..1 << (size - 24))?;
            bytes.iter().fold(0, |high, byte| high << 8 | u64::from(*byte))
        }
        _ => return None,
    };
    Some((first >> 5, argument))
}

fn take_item<'a>(rest: &mut &'a [u8]) -> Option<Item<'a>> {
    let (item, mut inside) = take_shallow(rest)?;
    while inside > 0 {
        inside = (inside - 1).checked_add(take_shallow(rest)?.1)?;
    }
    Some(item)
}

/// An item without those inside it, and how many those are.
fn take_shallow<'a>(rest: &mut &'a [u8]) -> Option<(Item<'a>, u64)> {
    let (kind, argument) = take_head(rest)?;
    Some(match kind {
        UNSIGNED => (Item::Integer(argument.into()), 0),
        NEGATIVE => (Item::Integer(-1 - i128::from(argument)), 0),
        BYTES => (Item::Bytes(rest.split_off(..usize::try_from(argument).ok()?)?), 0),
        TEXT => (Item::Text(rest.split_off(..usize::try_from(argument).ok()?)?), 0),
        ARRAY => (Item::Other, argument),
        MAP => (Item::Other, argument.checked_mul(2)?),
        TAG => (Item::Other, 1),
        _ => (Item::Other, 0),
    })
}
