//! Each type of the contract is declared once. Its accessors, builder, reader, writer, size and
//! schema all come from that declaration, so they cannot disagree.

/// `Deserialize` by way of the bounded reader.
macro_rules! deserialize_by_reading {
    ($name:ty) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                crate::wire::deserialize(from)
            }
        }
    };
}

/// A closed set of words.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant,)+ }

        impl $name {
            /// The word as JSON spells it.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl crate::wire::Read for $name {
            fn read(node: crate::wire::Node<'_>) -> Option<Self> {
                node.one_of(&[$(($word, Self::$variant)),+])
            }
        }

        impl crate::wire::Measure for $name {
            fn size(&self) -> crate::wire::Size {
                self.as_str().size()
            }
        }

        #[cfg(feature = "schema")]
        impl crate::schema::Describe for $name {
            fn describe(defs: &mut crate::schema::Defs) -> serde_json::Value {
                defs.name(stringify!($name), serde_json::json!({ "enum": [$($word),+] }))
            }
        }

        deserialize_by_reading!($name);
    };
}

/// What a field of each form is stored as.
macro_rules! stored {
    (one($of:ty)) => { $of };
    (text($of:ty)) => { $of };
    (plain($of:ty)) => { $of };
    (maybe($of:ty)) => { Option<$of> };
    (maybe_text($of:ty)) => { Option<$of> };
    (list($of:ty, $min:expr, $max:expr)) => { crate::wire::List<$of, { $min }, { $max }> };
    (texts($of:ty, $min:expr, $max:expr)) => { crate::wire::List<$of, { $min }, { $max }> };
    (count($min:expr, $max:expr)) => { crate::wire::Count<{ $min }, { $max }> };
}

macro_rules! getter {
    ($(#[$doc:meta])* $field:ident: $(one)? $(text)? ($of:ty)) => {
        $(#[$doc])* pub fn $field(&self) -> &$of { &self.0.$field }
    };
    ($(#[$doc:meta])* $field:ident: plain($of:ty)) => {
        $(#[$doc])* pub fn $field(&self) -> $of { self.0.$field }
    };
    ($(#[$doc:meta])* $field:ident: $(maybe)? $(maybe_text)? ($of:ty)) => {
        $(#[$doc])* pub fn $field(&self) -> Option<&$of> { self.0.$field.as_ref() }
    };
    ($(#[$doc:meta])* $field:ident: count($min:expr, $max:expr)) => {
        $(#[$doc])* pub fn $field(&self) -> u32 { self.0.$field.0 }
    };
    ($(#[$doc:meta])* $field:ident: $(list)? $(texts)? ($of:ty, $min:expr, $max:expr)) => {
        $(#[$doc])* pub fn $field(&self) -> &[$of] { &self.0.$field.0 }
    };
}

/// Setters take plain text, which `build` checks, so that a chain needs only one `?`.
macro_rules! setter {
    ($(#[$doc:meta])* $field:ident: $(one)? $(maybe)? ($of:ty)) => {
        setter!($(#[$doc])* $field(value: impl std::borrow::Borrow<$of>) = Ok(value.borrow().clone().into()));
    };
    ($(#[$doc:meta])* $field:ident: $(text)? $(maybe_text)? ($of:ty)) => {
        setter!($(#[$doc])* $field(text: impl AsRef<str>) = {
            text.as_ref().parse::<$of>().map(Into::into).map_err(|_| text.as_ref().into())
        });
    };
    ($(#[$doc:meta])* $field:ident: plain($of:ty)) => {
        setter!($(#[$doc])* $field(value: $of) = Ok(value));
    };
    ($(#[$doc:meta])* $field:ident: count($($bounds:tt)*)) => {
        setter!($(#[$doc])* $field(count: u32) = crate::wire::Count::new(count));
    };
    ($(#[$doc:meta])* $field:ident: list($of:ty, $($bounds:tt)*)) => {
        setter!($(#[$doc])* $field(items: impl IntoIterator<Item: std::borrow::Borrow<$of>>) = {
            use std::borrow::Borrow;
            crate::wire::List::new(items.into_iter().map(|item| <$of>::clone(item.borrow())).collect())
        });
    };
    ($(#[$doc:meta])* $field:ident: texts($($rest:tt)*)) => {
        setter!($(#[$doc])* $field(items: impl IntoIterator<Item: AsRef<str>>) = crate::wire::List::parse(items));
    };
    ($(#[$doc:meta])* $field:ident($argument:ident: $kind:ty) = $given:expr) => {
        $(#[$doc])*
        #[allow(clippy::useless_conversion, reason = "only an optional member needs it")]
        pub fn $field(mut self, $argument: $kind) -> Self {
            self.$field = Some($given);
            self
        }
    };
}

/// A builder keeps what fits as it is. If anything is missing or does not fit, it hands its JSON to
/// the reader, so that its errors are the importer's. `build` then runs the `checked_by` function.
macro_rules! builder {
    ($name:ident($fields:ident) [] $($members:tt)*) => {};
    (
        $name:ident($fields:ident) [$vis:vis builder $builder:ident $(, checked_by $check:path)?]
        $(fixed $fixed_key:literal = $fixed:expr;)*
        $($(#[$doc:meta])+ $key:literal $field:ident: $form:ident $args:tt,)+
    ) => {
        impl $name {
            /// A builder in which every list is empty and nothing else is set.
            $vis fn builder() -> $builder {
                $builder { $($field: crate::wire::Member::unset(),)+ }
            }
        }

        #[doc = concat!("The parts of one [`", stringify!($name), "`], checked by `build`.")]
        #[derive(Debug, Clone)]
        #[must_use]
        $vis struct $builder { $($field: Option<crate::wire::Given<stored!($form $args)>>,)+ }

        impl $builder {
            $(setter!($(#[$doc])+ $field: $form $args);)+

            /// Checks the bounds and the structure and, for a whole artifact, every rule of meaning
            /// that needs neither the time nor a validator.
            pub fn build(self) -> Result<$name, crate::ImportError> {
                let built = match self {
                    Self { $($field: Some(Ok($field)),)+ } => $name(std::sync::Arc::new($fields { $($field,)+ })),
                    Self { $($field,)+ } => {
                        let fixed: &[(&str, &str)] = &[$(($fixed_key, $fixed)),*];
                        let fixed = fixed.iter().map(|(key, word)| Some((*key, (*word).into())));
                        let given = [$(crate::wire::as_json($key, $field)),+];
                        crate::wire::from_value(&fixed.chain(given).flatten().collect())?
                    }
                };
                crate::wire::Measure::size(&built).check()?;
                $($check(&built.clone().into())?;)?
                Ok(built)
            }
        }
    };
}

/// A closed object, shared behind one pointer. `fixed` members have a single possible value.
macro_rules! record {
    (
        $(#[$meta:meta])*
        $name:ident($fields:ident) $(, $vis:vis builder $builder:ident $(, checked_by $check:path)?)? {
            $(fixed $fixed_key:literal = $fixed:expr;)*
            $($(#[$doc:meta])+ $key:literal $field:ident: $form:ident $args:tt,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub struct $name(std::sync::Arc<$fields>);

        #[derive(Clone, PartialEq, Eq, Hash)]
        struct $fields { $($field: stored!($form $args),)+ }

        impl $name {
            $(getter!($(#[$doc])+ $field: $form $args);)+
        }

        builder! {
            $name($fields) [$($vis builder $builder $(, checked_by $check)?)?]
            $(fixed $fixed_key = $fixed;)*
            $($(#[$doc])+ $key $field: $form $args,)+
        }

        impl crate::wire::Read for $name {
            fn read(node: crate::wire::Node<'_>) -> Option<Self> {
                let mut object = node.object()?;
                $(object.required_with($fixed_key, |node| node.one_of(&[($fixed, ())]));)*
                $(let $field = crate::wire::Member::take(&mut object, $key);)+
                object.close()?;
                Some(Self(std::sync::Arc::new($fields { $($field: $field?,)+ })))
            }
        }

        impl crate::wire::Measure for $name {
            fn size(&self) -> crate::wire::Size {
                use crate::wire::Member;
                let size = crate::wire::Size::EMPTY $(.member($fixed_key, $fixed))*;
                $(let size = match self.0.$field.present() {
                    Some(value) => size.member($key, value),
                    None => size,
                };)+
                size
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                use {crate::wire::Member, serde::ser::SerializeMap};
                let members = <[&str]>::len(&[$($fixed_key),*])
                    $(+ usize::from(self.0.$field.present().is_some()))+;
                let mut map = to.serialize_map(Some(members))?;
                $(map.serialize_entry($fixed_key, $fixed)?;)*
                $(if let Some(value) = self.0.$field.present() {
                    map.serialize_entry($key, value)?;
                })+
                map.end()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name))
                    $(.field(stringify!($field), &self.0.$field))+
                    .finish()
            }
        }

        #[cfg(feature = "schema")]
        impl crate::schema::Describe for $name {
            fn describe(defs: &mut crate::schema::Defs) -> serde_json::Value {
                let members = [
                    $(crate::schema::Property::fixed($fixed_key, $fixed),)*
                    $(crate::schema::Property::of::<stored!($form $args)>($key, defs),)+
                ];
                defs.name(stringify!($name), crate::schema::closed_object(&members))
            }
        }

        deserialize_by_reading!($name);
    };
}

/// A record that begins with what all five artifacts have.
macro_rules! artifact {
    (
        $(#[$meta:meta])*
        $name:ident($fields:ident) = $kind:literal, builder $builder:ident {
            $(fixed $fixed_key:literal = $fixed:expr;)*
            $($(#[$doc:meta])+ $key:literal $field:ident: $form:ident $args:tt,)+
        }
    ) => {
        record! {
            $(#[$meta])*
            $name($fields), pub builder $builder, checked_by crate::meaning::check_alone {
                fixed "schemaVersion" = crate::SCHEMA_VERSION;
                fixed "kind" = $kind;
                $(fixed $fixed_key = $fixed;)*
                /// The artifact's own id.
                "id" id: text(crate::Id),
                /// The record, in its system of origin, that this artifact projects.
                "sourceRef" source_ref: one(crate::Reference),
                /// The policies that govern this artifact wherever it goes.
                "restrictions" restrictions: one(crate::Restrictions),
                /// Data outside the core contract: up to 32, with distinct ids.
                "extensions" extensions: list(crate::Extension, 0, 32),
                $($(#[$doc])+ $key $field: $form $args,)+
            }
        }

        impl $name {
            pub(crate) const KIND: &str = $kind;
        }
    };
}
