//! The compatibility promises, checked against recordings of each release.
