//! Journal segments, as rows of a table beside that of the states. The first segment creates it.
//!
//! Invariant: they go through the session that holds the lock, so a run that has lost the lock cannot add any.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::{Pg, quoted};
use crate::store::slot::{BackendResult, Failure, Segments};

/// The server cuts a longer name short.
const LONGEST_NAME_BYTES: usize = 63;

/// Who may change the table `$1` or read it, and how. Rights that hold only for some rows are not passed on.
const GRANTS: &str = "SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END \
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) \
    WHERE pg_class.oid = $1::text::regclass AND NOT relrowsecurity AND privilege_type IN ('SELECT', 'UPDATE')";

/// The name of the journals' table, for the table of states with this name.
pub fn table_beside(states: &str) -> String {
    let name = format!("{states}_settle_journal");
    if name.len() <= LONGEST_NAME_BYTES {
        return quoted(&name);
    }
    format!("settle_journal_{:08x}", crc32fast::hash(states.as_bytes()))
}

pub struct Journal {
    pub pg: Pg,
    pub session: Arc<Client>,
    pub workspace: String,
}

fn is_missing_table(error: &Error) -> bool {
    error.code() == Some(&SqlState::UNDEFINED_TABLE)
}

impl Journal {
    /// Takes one round trip. `$1` is the workspace.
    async fn query(&self, sql: &str, more: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>, Error> {
        let mut parameters: Vec<(&(dyn ToSql + Sync), Type)> = vec![(&self.workspace, Type::TEXT)];
        parameters.extend_from_slice(more);
        self.session.query_typed(sql, &parameters).await
    }

    /// Asking first keeps an error for each command out of the server's log.
    async fn has_table(&self) -> BackendResult<bool> {
        let sql = "SELECT to_regclass($1) IS NOT NULL";
        Ok(self.session.query_typed_one(sql, &[(&self.pg.journal_table, Type::TEXT)]).await?.try_get(0)?)
    }

    /// Whoever may work on the states must be able to recover from their journals.
    async fn create_table(&self) -> BackendResult<()> {
        let table = &self.pg.journal_table;
        if !self.pg.creates_tables {
            return Err(Failure::NotAllowed(format!("there is no table {table}, and skip_table_creation is set")));
        }
        let mut sql =
            format!("CREATE TABLE {table} (workspace text, name text, data text, PRIMARY KEY (workspace, name))");
        for grant in self.session.query(GRANTS, &[&self.pg.table]).await? {
            let rights = if grant.try_get::<_, &str>(0)? == "SELECT" { "SELECT" } else { "INSERT, DELETE" };
            sql += &format!("; GRANT {rights} ON {table} TO {}", grant.try_get::<_, &str>(1)?);
        }
        match self.session.batch_execute(&sql).await {
            // Of several runs that create it at once, all but one fail.
            Err(error) if !self.has_table().await? => Err(error.into()),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Segments for Journal {
    fn place(&self) -> String {
        format!("the rows of workspace {} in {} at {}", self.workspace, self.pg.journal_table, self.pg.server.name())
    }

    async fn put(&self, name: &str, content: Bytes) -> BackendResult<()> {
        let sql = format!("INSERT INTO {} VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", self.pg.journal_table);
        let content = String::from_utf8_lossy(&content);
        let row: [(&(dyn ToSql + Sync), Type); 2] = [(&name, Type::TEXT), (&content, Type::TEXT)];
        match self.query(&sql, &row).await {
            Err(error) if is_missing_table(&error) => self.create_table().await?,
            outcome => return Ok(outcome.map(drop)?),
        }
        Ok(self.query(&sql, &row).await.map(drop)?)
    }

    async fn list(&self) -> BackendResult<Vec<String>> {
        if !self.has_table().await? {
            return Ok(Vec::new());
        }
        let rows = self.query(&format!("SELECT name FROM {} WHERE workspace = $1", self.pg.journal_table), &[]).await?;
        Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
    }

    async fn get(&self, name: &str) -> BackendResult<Option<Bytes>> {
        let sql = format!("SELECT data FROM {} WHERE workspace = $1 AND name = $2", self.pg.journal_table);
        match self.query(&sql, &[(&name, Type::TEXT)]).await {
            Err(error) if is_missing_table(&error) => Ok(None),
            rows => Ok(rows?.first().map(|row| row.try_get::<_, String>(0)).transpose()?.map(Bytes::from)),
        }
    }

    async fn remove(&self, names: &[String]) -> BackendResult<()> {
        let sql = format!("DELETE FROM {} WHERE workspace = $1 AND name = ANY($2)", self.pg.journal_table);
        match self.query(&sql, &[(&names, Type::TEXT_ARRAY)]).await {
            Err(error) if !is_missing_table(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }
}
