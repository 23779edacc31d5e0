//! A control engine for bounded settings: proposals, policy, one-use authority and receipts.
