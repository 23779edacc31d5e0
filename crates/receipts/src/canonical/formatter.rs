//! RFC 8785 on top of `serde_json`, which escapes strings just as the RFC does. What is left is to
//! write numbers as ECMAScript does, and to sort each object's members once they are written.

use std::{
    cell::RefCell,
    cmp::Ordering,
    io::{self, Write},
    ops::Range,
};

use serde::Serialize;
use serde_json::{Serializer, Value, ser::Formatter};

/// Up to here a double holds every integer.
const MAX_EXACT: u128 = 1 << 53;

pub(super) fn to_vec(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let out = RefCell::new(Vec::with_capacity(1024));
    let formatter = Canonical {
        out: &out,
        members: Vec::with_capacity(32),
        objects: Vec::new(),
        in_key: false,
        spare: Vec::with_capacity(1024),
    };
    value.serialize(&mut Serializer::with_formatter(Shared(&out), formatter))?;
    Ok(out.into_inner())
}

/// The output, which the formatter must also reach back into.
struct Shared<'a>(&'a RefCell<Vec<u8>>);

impl Write for Shared<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where `"key":value` lies in the output.
struct Member {
    whole: Range<usize>,
    key_end: usize,
    /// The key, unless it is ASCII with no escape: then its bytes sort as its UTF-16 does.
    decoded: Option<String>,
    /// The key's first eight bytes, which settle most comparisons.
    head: u64,
}

impl Member {
    fn written<'o>(&self, out: &'o [u8]) -> &'o [u8] {
        &out[self.whole.start + 1..self.key_end - 1]
    }

    #[inline]
    fn order(&self, other: &Self, out: &[u8]) -> Ordering {
        match (&self.decoded, &other.decoded) {
            (None, None) => {
                self.head.cmp(&other.head).then_with(|| self.written(out).cmp(other.written(out)))
            }
            (Some(this), Some(that)) => this.encode_utf16().cmp(that.encode_utf16()),
            (Some(this), None) => {
                this.encode_utf16().cmp(other.written(out).iter().map(|byte| u16::from(*byte)))
            }
            (None, Some(_)) => other.order(self, out).reverse(),
        }
    }
}

struct Canonical<'a> {
    out: &'a RefCell<Vec<u8>>,
    /// Of every object that is open.
    members: Vec<Member>,
    /// Where each one's members begin in that list.
    objects: Vec<usize>,
    /// A number that is a key is text, and is not rounded.
    in_key: bool,
    spare: Vec<u8>,
}

macro_rules! integers {
    ($($method:ident: $kind:ty,)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, to: &mut W, value: $kind) -> io::Result<()> {
            match self.in_key || value.abs_diff(0) as u128 <= MAX_EXACT {
                true => serde_json::ser::CompactFormatter.$method(to, value),
                false => self.write_f64(to, value as f64),
            }
        }
    )*};
}

impl Formatter for Canonical<'_> {
    integers! { write_i64: i64, write_u64: u64, write_i128: i128, write_u128: u128, }

    fn write_f32<W: ?Sized + Write>(&mut self, to: &mut W, value: f32) -> io::Result<()> {
        self.write_f64(to, value.into())
    }

    fn write_f64<W: ?Sized + Write>(&mut self, to: &mut W, value: f64) -> io::Result<()> {
        to.write_all(ryu_js::Buffer::new().format(value).as_bytes())
    }

    /// Any crate in a build can turn on the features of `serde_json` that lead to these two.
    fn write_number_str<W: ?Sized + Write>(&mut self, to: &mut W, text: &str) -> io::Result<()> {
        match text.parse::<f64>() {
            Ok(value) if value.is_finite() => self.write_f64(to, value),
            _ => to.write_all(b"null"),
        }
    }

    fn write_raw_fragment<W: ?Sized + Write>(&mut self, to: &mut W, json: &str) -> io::Result<()> {
        to.write_all(&to_vec(&serde_json::from_str::<Value>(json)?)?)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.objects.push(self.members.len());
        to.write_all(b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        if !first {
            to.write_all(b",")?;
        }
        let at = self.out.borrow().len();
        self.members.push(Member { whole: at..at, key_end: at, decoded: None, head: 0 });
        self.in_key = true;
        Ok(())
    }

    fn end_object_key<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        if let (Some(member), out) = (self.members.last_mut(), self.out.borrow()) {
            member.key_end = out.len();
            let key = member.written(&out);
            if !key.iter().fold(true, |all, byte| all & byte.is_ascii() & (*byte != b'\\')) {
                member.decoded = Some(serde_json::from_slice(&out[member.whole.start..])?);
            }
            member.head =
                u64::from_be_bytes(std::array::from_fn(|at| key.get(at).copied().unwrap_or(0)));
        }
        self.in_key = false;
        Ok(())
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        if let Some(member) = self.members.last_mut() {
            member.whole.end = self.out.borrow().len();
        }
        Ok(())
    }

    fn end_object<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        let (first, mut out) = (self.objects.pop().unwrap_or_default(), self.out.borrow_mut());
        let members = &mut self.members[first..];
        if !members.is_sorted_by(|a, b| a.order(b, &out).is_lt()) {
            let start = members[0].whole.start;
            members.sort_unstable_by(|a, b| a.order(b, &out));
            if members.windows(2).any(|pair| pair[0].order(&pair[1], &out).is_eq()) {
                return Err(io::Error::other("an object repeats a key"));
            }
            self.spare.clear();
            for member in members {
                self.spare.extend_from_slice(&out[member.whole.clone()]);
                self.spare.push(b',');
            }
            self.spare.pop();
            out[start..].copy_from_slice(&self.spare);
        }
        self.members.truncate(first);
        out.push(b'}');
        Ok(())
    }
}
