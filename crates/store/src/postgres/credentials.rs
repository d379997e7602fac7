//! Credentials, stored as one row each.

use super::{Postgres, from_json, json};
use crate::credentials::{Credential, Credentials};
use crate::error::Result;

impl Credentials for Postgres {
    fn add(&self, credential: &Credential) -> Result<()> {
        let sql =
            "INSERT INTO credentials VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = $2";
        self.rows(sql, &[&credential.id, &json(credential)]).map(drop)
    }

    fn get(&self, id: &str) -> Result<Option<Credential>> {
        let found = self.rows("SELECT record FROM credentials WHERE id = $1", &[&id])?;
        found.first().map(|row| from_json(row, "record")).transpose()
    }

    fn all(&self) -> Result<Vec<Credential>> {
        let found = self.rows(
            "SELECT record FROM credentials ORDER BY (record::json ->> 'created_at')::timestamptz",
            &[],
        )?;
        found.iter().map(|row| from_json(row, "record")).collect()
    }

    fn remove(&self, id: &str) -> Result<bool> {
        Ok(!self.rows("DELETE FROM credentials WHERE id = $1 RETURNING id", &[&id])?.is_empty())
    }
}
