//! RFC 8785 digests and a verifiable chain of receipts.
