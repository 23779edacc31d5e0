//! The five artifacts, and the choice among them.

pub mod decision;
pub mod profile;
pub mod qualification;
pub mod receipt;
pub mod work;

use crate::{
    Decision, EffectReceipt, Extension, Id, OperatingProfile, QualificationReference, Reference,
    Restrictions, WorkDefinition,
    wire::{Measure, Node, Read, Size},
};

macro_rules! any_of {
    ($($(#[$doc:meta])* $name:ident,)+) => {
        /// Any artifact, told apart by its `kind`.
        #[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
        #[serde(untagged)]
        #[non_exhaustive]
        pub enum Artifact { $($(#[$doc])* $name($name),)+ }

        impl Artifact {
            /// Its `kind`, such as `work-definition`.
            pub fn kind(&self) -> &'static str {
                match self { $(Self::$name(_) => $name::KIND,)+ }
            }

            /// Its own id.
            pub fn id(&self) -> &Id {
                match self { $(Self::$name(it) => it.id(),)+ }
            }

            /// The record, in its system of origin, that it projects.
            pub fn source_ref(&self) -> &Reference {
                match self { $(Self::$name(it) => it.source_ref(),)+ }
            }

            /// The policies that govern it.
            pub fn restrictions(&self) -> &Restrictions {
                match self { $(Self::$name(it) => it.restrictions(),)+ }
            }

            /// Its data outside the core contract.
            pub fn extensions(&self) -> &[Extension] {
                match self { $(Self::$name(it) => it.extensions(),)+ }
            }
        }

        impl Read for Artifact {
            fn read(node: Node<'_>) -> Option<Self> {
                type Reader = fn(Node<'_>) -> Option<Artifact>;
                const READERS: &[(&str, Reader)] =
                    &[$(($name::KIND, |node| $name::read(node).map(Artifact::$name))),+];
                node.object()?.required_with("kind", |kind| kind.one_of(READERS))?(node)
            }
        }

        impl Measure for Artifact {
            fn size(&self) -> Size {
                match self { $(Self::$name(it) => it.size(),)+ }
            }
        }

        #[cfg(feature = "schema")]
        impl crate::schema::Describe for Artifact {
            fn describe(defs: &mut crate::schema::Defs) -> serde_json::Value {
                serde_json::json!({ "oneOf": [$($name::describe(defs)),+] })
            }
        }

        $(impl From<$name> for Artifact {
            fn from(artifact: $name) -> Self {
                Self::$name(artifact)
            }
        })+
    };
}

any_of! {
    /// `work-definition`.
    WorkDefinition,
    /// `operating-profile`.
    OperatingProfile,
    /// `qualification-reference`.
    QualificationReference,
    /// `decision`.
    Decision,
    /// `effect-receipt`.
    EffectReceipt,
}

deserialize_by_reading!(Artifact);
