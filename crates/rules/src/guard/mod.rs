//! The functions that know a path, a query or a shell line. None looks at the disk or the database.

pub(crate) mod path;
pub(crate) mod shell;
pub(crate) mod sql;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guard {
    Under,
    Glob,
    SqlReads,
    RunsOnly,
}

impl Guard {
    pub(crate) fn arity(self) -> usize {
        if self == Self::SqlReads { 1 } else { 2 }
    }

    pub(crate) fn form(self) -> &'static str {
        match self {
            Self::Under => "under(args.path, '/srv/docs')",
            Self::Glob => "glob(args.path, '**/*.md')",
            Self::SqlReads => "sql_reads(args.sql)",
            Self::RunsOnly => "runs_only(args.command, ['git status', 'git diff *'])",
        }
    }

    /// Why it could never take this as its folder, its pattern or one of its commands.
    pub(crate) fn objection(self, written: &str) -> Option<&'static str> {
        match self {
            Self::Under => path::Path::read(written).err(),
            Self::Glob => path::pattern(written).err(),
            Self::RunsOnly => shell::Allowed::read(written).err(),
            Self::SqlReads => None,
        }
    }
}
