//! How a value lies in the file: as it is in format 1, and in format 2 packed unless it is short.
//!
//! A packed value is one Zstandard frame, and is known by the frame's first four bytes. Its
//! dictionary is `dictionary.head`, the entropy tables that `ZDICT_finalizeDictionary` gave for a
//! gate's rows, and then `dictionary.txt`. Both are part of the format, and must never change.

use std::{borrow::Cow, cell::RefCell, io, sync::LazyLock};

use rusqlite::{Error, Result, Row, types::Type};
use zstd::{
    dict::{DecoderDictionary, EncoderDictionary},
    zstd_safe::{self, CCtx, DCtx},
};

use crate::limits::MAX_VALUE_BYTES;

const DICTIONARY: [&[u8]; 2] =
    [include_bytes!("dictionary.head"), include_bytes!("dictionary.txt")];
const FRAME_START: [u8; 4] = zstd_safe::MAGICNUMBER.to_le_bytes();
const LEVEL: i32 = 3;
/// A shorter value has too little to gain.
const LEAST_BYTES: usize = 256;

static FOR_PACKING: LazyLock<EncoderDictionary<'_>> =
    LazyLock::new(|| EncoderDictionary::copy(&DICTIONARY.concat(), LEVEL));
static FOR_UNPACKING: LazyLock<DecoderDictionary<'_>> =
    LazyLock::new(|| DecoderDictionary::copy(&DICTIONARY.concat()));

thread_local! {
    static PACKER: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static UNPACKER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// A file's format, as `user_version` gives it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Plain = 1,
    Packed = 2,
}

impl Format {
    pub fn of(version: i32) -> Option<Self> {
        [Self::Plain, Self::Packed].into_iter().find(|format| *format as i32 == version)
    }

    /// What to store for `value`. One that looks like a frame is packed however short it is.
    pub fn pack(self, value: &[u8]) -> Result<Cow<'_, [u8]>> {
        if self == Self::Plain || (value.len() < LEAST_BYTES && !value.starts_with(&FRAME_START)) {
            return Ok(value.into());
        }
        let mut frame = Vec::with_capacity(zstd_safe::compress_bound(value.len()));
        PACKER
            .with_borrow_mut(|it| {
                it.compress_using_cdict(&mut frame, value, FOR_PACKING.as_cdict())
            })
            .map_err(|code| Error::ToSqlConversionFailure(failure(code).into()))?;
        Ok(frame.into())
    }

    /// The value that is stored in a column.
    pub fn unpack(self, row: &Row<'_>, column: usize) -> Result<Vec<u8>> {
        let stored = row.get_ref(column)?.as_blob()?;
        if self == Self::Plain || !stored.starts_with(&FRAME_START) {
            return Ok(stored.into());
        }
        unpack_frame(stored)
            .map_err(|cause| Error::FromSqlConversionFailure(column, Type::Blob, cause.into()))
    }
}

fn unpack_frame(frame: &[u8]) -> io::Result<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(frame).ok().flatten();
    let size = size.filter(|size| *size <= MAX_VALUE_BYTES as u64);
    let size = size.ok_or_else(|| io::Error::other("a packed value has no possible size"))?;
    let mut value = Vec::with_capacity(size as usize);
    UNPACKER
        .with_borrow_mut(|it| {
            it.decompress_using_ddict(&mut value, frame, FOR_UNPACKING.as_ddict())
        })
        .map_err(failure)?;
    Ok(value)
}

fn failure(code: zstd_safe::ErrorCode) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}
