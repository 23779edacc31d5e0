//! Files that many processes append to, and that a kill never tears.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use anyhow::{Result, ensure};
use serde::{Serialize, de::DeserializeOwned};

/// A kill can cut a write short only where it crosses a page, and lines of this width never do.
const WIDTH: usize = 256;

pub fn open(path: &Path) -> Result<File> {
    Ok(File::options().create(true).append(true).open(path)?)
}

pub fn append(mut file: &File, value: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(value)?;
    ensure!(line.len() < WIDTH, "a line of {} bytes is too long", line.len());
    line.resize(WIDTH - 1, b' ');
    line.push(b'\n');
    Ok(file.write_all(&line)?)
}

/// The lines that the file held at one moment.
pub struct Lines(String);

impl Lines {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self(fs::read_to_string(path)?))
    }

    pub fn mention(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> impl DoubleEndedIterator<Item = Result<T>> {
        self.0.lines().map(|line| Ok(serde_json::from_str(line.trim_end())?))
    }
}
