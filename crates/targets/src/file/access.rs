//! All that says who may use a file, and giving the same to the file that replaces it.

use std::{
    collections::BTreeMap,
    fs::{File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
};

/// The system works these out for each file, from its content or its origin.
const DERIVED: [&[u8]; 3] = [b"security.ima", b"security.evm", b"com.apple.provenance"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Access {
    owner: u32,
    group: u32,
    mode: u32,
    /// By name. On Linux, access lists and security labels are among them.
    pub(super) attributes: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Access {
    pub(super) fn of(file: &File) -> Result<Self, String> {
        let read = || -> io::Result<Self> {
            let metadata = file.metadata()?;
            let mut attributes = BTreeMap::new();
            for name in xattr::names(file)? {
                if !DERIVED.contains(&name.as_slice()) {
                    attributes.insert(name.clone(), xattr::get(file, &name)?);
                }
            }
            let mode = metadata.mode() & 0o7777;
            Ok(Self { owner: metadata.uid(), group: metadata.gid(), mode, attributes })
        };
        read().map_err(|error| format!("who may use it cannot be read: {error}"))
    }

    /// Gives `file` exactly this, or says what could not be given. A change of owner or a write
    /// takes some rights away, so the owner comes first and `file` must have its content already.
    pub(super) fn give_to(&self, file: &File) -> Result<(), String> {
        let lost = |what: String| move |error| format!("{what} cannot be kept: {error}");
        let named = |name: &[u8]| format!("its attribute {}", name.escape_ascii());
        // The umask or the folder may have withheld the rights that attributes need. Some file
        // systems have no modes to set, and the check at the end is what counts.
        drop(file.set_permissions(Permissions::from_mode(0o600)));
        let new = Self::of(file)?;
        if new.owner != self.owner {
            fchown(file, Some(self.owner), None).map_err(|error| {
                let owner = self.owner;
                format!("its owner, user {owner}, cannot be kept: {error}; run Pawl as that user")
            })?;
        }
        if new.group != self.group {
            fchown(file, None, Some(self.group))
                .map_err(lost(format!("its group, {},", self.group)))?;
        }
        // Such as the access list that a folder gives every new file.
        for name in new.attributes.keys().filter(|name| !self.attributes.contains_key(*name)) {
            xattr::remove(file, name).map_err(|error| {
                format!("it would gain the attribute {}: {error}", name.escape_ascii())
            })?;
        }
        // An access list may take away the right to write the others.
        let (lists, others): (Vec<_>, Vec<_>) =
            self.attributes.iter().partition(|(name, _)| name.starts_with(b"system."));
        for (name, value) in others.into_iter().chain(lists) {
            if new.attributes.get(name) != Some(value) {
                xattr::set(file, name, value).map_err(lost(named(name)))?;
            }
        }
        // Last, since without the access list its group bits would let the whole group in.
        if Self::of(file)?.mode != self.mode {
            file.set_permissions(Permissions::from_mode(self.mode))
                .map_err(lost(format!("its mode, {:o},", self.mode)))?;
        }
        // The system drops some of these with no error.
        match Self::of(file)? {
            given if given == *self => Ok(()),
            given if given.mode != self.mode => {
                Err(format!("its mode would become {:o}, not {:o}", given.mode, self.mode))
            }
            _ => Err("the file system did not keep its owner, group or attributes".into()),
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
mod xattr {
    use std::{fs::File, io};

    use rustix::{
        fs::{
            XattrFlags, fgetxattr, fgetxattr_query, flistxattr, flistxattr_query, fremovexattr,
            fsetxattr,
        },
        io::Errno,
    };

    pub(super) fn names(file: &File) -> io::Result<Vec<Vec<u8>>> {
        let mut list = match flistxattr_query(file) {
            Err(Errno::NOTSUP | Errno::NOSYS) => return Ok(Vec::new()),
            length => vec![0; length?],
        };
        let length = flistxattr(file, &mut list[..])?;
        let names = list[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(Vec::from).collect())
    }

    pub(super) fn get(file: &File, name: &[u8]) -> io::Result<Vec<u8>> {
        let mut value = vec![0; fgetxattr_query(file, name)?];
        let length = fgetxattr(file, name, &mut value[..])?;
        value.truncate(length);
        Ok(value)
    }

    pub(super) fn set(file: &File, name: &[u8], value: &[u8]) -> io::Result<()> {
        Ok(fsetxattr(file, name, value, XattrFlags::empty())?)
    }

    pub(super) fn remove(file: &File, name: &[u8]) -> io::Result<()> {
        Ok(fremovexattr(file, name)?)
    }
}

/// These systems show no attributes to safe Rust.
#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
mod xattr {
    use std::{fs::File, io};

    pub(super) fn names(_: &File) -> io::Result<Vec<Vec<u8>>> {
        Ok(Vec::new())
    }

    pub(super) fn get(_: &File, _: &[u8]) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn set(_: &File, _: &[u8], _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(super) fn remove(_: &File, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
