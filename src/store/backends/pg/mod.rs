//! The `pg` backend: one row for each workspace, with OpenTofu's table and advisory locks.
//!
//! Invariant: a slot writes through the session that holds its lock, so a run that has lost the lock cannot write.

mod connection;
mod journal;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use connection::Server;
use journal::Journal;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::settings::Settings;
use crate::diagnostic::{Diagnostics, Result};
use crate::store::lock::Lock;
use crate::store::slot::{BackendResult, Failure, LockKind, Segments, Slot, Storage};

/// Gives the ids of all rows in a database, which serve as the keys of their locks.
const SEQUENCE: &str = "public.global_states_id_seq";
/// Every locker holds the table's creation lock for a moment, so finding it held a few times means nothing.
const CREATION_TRIES: u32 = 10;
const CREATION_WAIT: Duration = Duration::from_millis(20);

/// Leaves out the server's detail, which may quote a row.
impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else { return Self::with_causes(&error) };
        if [SqlState::INSUFFICIENT_PRIVILEGE, SqlState::READ_ONLY_SQL_TRANSACTION].contains(refusal.code()) {
            return Self::NotAllowed(refusal.message().into());
        }
        Self::Backend(refusal.message().into())
    }
}

#[derive(Clone)]
pub struct Pg {
    server: Arc<Server>,
    /// Both are quoted, with their schema.
    table: String,
    journal_table: String,
    creates_tables: bool,
    /// The key of the lock that stands in for that of a row which does not exist yet.
    creation_key: i64,
}

fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// The negated 32-bit FNV-1 hash that OpenTofu uses.
fn creation_key(schema: &str, table: &str) -> i64 {
    let bytes = schema.bytes().chain([0]).chain(table.bytes());
    -i64::from(bytes.fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte)))
}

impl Pg {
    /// Connects, and creates what is missing of the schema, the table and its index.
    pub async fn new(settings: &Settings) -> Result<Self> {
        let variable = |name: &str| format!("PG_{}", name.to_uppercase());
        let text = |name, default: &str| settings.text_or_env(name, &variable(name)).unwrap_or_else(|| default.into());
        let (schema, table) = (text("schema_name", "terraform_remote_state"), text("table_name", "states"));
        let pg = Self {
            server: Arc::new(Server::new(&text("conn_str", ""))?),
            table: format!("{}.{}", quoted(&schema), quoted(&table)),
            journal_table: format!("{}.{}", quoted(&schema), journal::table_beside(&table)),
            creates_tables: !settings.flag_or_env("skip_table_creation", &variable("skip_table_creation"))?,
            creation_key: creation_key(&schema, &table),
        };

        let (schema, table, index) = (quoted(&schema), &pg.table, quoted(&text("index_name", "states_by_name")));
        let columns =
            format!("id bigint NOT NULL DEFAULT nextval('{SEQUENCE}') PRIMARY KEY, name text UNIQUE, data text");
        let mut wanted = Vec::new();
        for (skip, name, statement) in [
            ("skip_schema_creation", schema.clone(), format!("SCHEMA IF NOT EXISTS {schema}")),
            ("skip_table_creation", SEQUENCE.into(), format!("SEQUENCE IF NOT EXISTS {SEQUENCE} AS bigint")),
            ("skip_table_creation", table.clone(), format!("TABLE IF NOT EXISTS {table} ({columns})")),
            (
                "skip_index_creation",
                format!("{schema}.{index}"),
                format!("UNIQUE INDEX IF NOT EXISTS {index} ON {table} (name)"),
            ),
        ] {
            if !settings.flag_or_env(skip, &variable(skip))? {
                wanted.push((if name == schema { "to_regnamespace" } else { "to_regclass" }, name, statement));
            }
        }
        pg.create(&wanted).await.map_err(|failure| failure.report("prepare the pg backend", &pg.server.name()))?;
        Ok(pg)
    }

    /// Looks first, because even `IF NOT EXISTS` needs the right to create.
    async fn create(&self, wanted: &[(&str, String, String)]) -> BackendResult<()> {
        let client = self.server.connect().await?;
        for (lookup, name, statement) in wanted {
            let query = format!("SELECT {lookup}($1::text) IS NOT NULL");
            let exists = async || client.query_one(&query, &[name]).await?.try_get::<_, bool>(0);
            // Of several runs that create it at once, all but one may fail.
            if !exists().await?
                && let Err(error) = client.batch_execute(&format!("CREATE {statement}")).await
                && !exists().await?
            {
                return Err(error.into());
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Storage for Pg {
    async fn workspaces(&self) -> BackendResult<Vec<String>> {
        let rows = self.server.connect().await?.query(&format!("SELECT name FROM {}", self.table), &[]).await?;
        Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
    }

    async fn delete_workspace(&self, name: &str) -> BackendResult<()> {
        self.server.connect().await?.execute(&format!("DELETE FROM {} WHERE name = $1", self.table), &[&name]).await?;
        Ok(())
    }

    async fn slot(&self, workspace: &str) -> BackendResult<Box<dyn Slot>> {
        let session = Arc::new(self.server.connect().await?);
        Ok(Box::new(Row { pg: self.clone(), session, workspace: workspace.into(), holds_creation_lock: false }))
    }
}

struct Row {
    pg: Pg,
    session: Arc<Client>,
    workspace: String,
    holds_creation_lock: bool,
}

impl Row {
    async fn take_creation_lock(&mut self) -> BackendResult<()> {
        for _ in 0..CREATION_TRIES {
            if self.session.query_one("SELECT pg_try_advisory_lock($1)", &[&self.pg.creation_key]).await?.try_get(0)? {
                self.holds_creation_lock = true;
                return Ok(());
            }
            tokio::time::sleep(CREATION_WAIT).await;
        }
        Err(Failure::Locked(None))
    }

    /// Trades the creation lock, which keeps every workspace's lockers out, for the row's own, if there is a row.
    /// False if another holds that.
    async fn narrow_lock(&mut self) -> BackendResult<bool> {
        let query = format!("SELECT pg_try_advisory_lock(id) FROM {} WHERE name = $1", self.pg.table);
        let Some(row) = self.session.query_opt(&query, &[&self.workspace]).await? else { return Ok(true) };
        let locked = row.try_get(0)?;
        if locked {
            self.session.execute("SELECT pg_advisory_unlock($1)", &[&self.pg.creation_key]).await?;
            self.holds_creation_lock = false;
        }
        Ok(locked)
    }

    async fn release(&mut self) -> BackendResult<()> {
        self.holds_creation_lock = false;
        match self.session.batch_execute("SELECT pg_advisory_unlock_all()").await {
            Err(_) if self.session.is_closed() => Ok(()),
            other => Ok(other?),
        }
    }
}

#[async_trait]
impl Slot for Row {
    fn name(&self) -> String {
        format!("workspace {} in {} at {}", self.workspace, self.pg.table, self.pg.server.name())
    }

    fn lock_kind(&self) -> LockKind {
        LockKind::EndsWithHolder
    }

    async fn lock(&mut self, _: &Lock) -> BackendResult<()> {
        self.take_creation_lock().await?;
        if self.narrow_lock().await? {
            return Ok(());
        }
        self.release().await?;
        Err(Failure::Locked(None))
    }

    async fn unlock(&mut self, _: &Lock) -> BackendResult<()> {
        self.release().await
    }

    async fn force_unlock(&mut self, _: &str) -> BackendResult<()> {
        match self.lock(&Lock::default()).await {
            Err(Failure::Locked(_)) => Err(Failure::Backend(
                "its lock ends with the session that holds it, which is still open; see pg_locks".into(),
            )),
            other => other.and(self.release().await),
        }
    }

    async fn read(&mut self, _: &mut Diagnostics) -> BackendResult<Bytes> {
        let query = format!("SELECT coalesce(data::text, '') FROM {} WHERE name = $1", self.pg.table);
        match self.session.query_opt(&query, &[&self.workspace]).await? {
            Some(row) => Ok(row.try_get::<_, String>(0)?.into()),
            None => Ok(Bytes::new()),
        }
    }

    async fn write(&mut self, snapshot: Bytes) -> BackendResult<()> {
        let data = String::from_utf8_lossy(&snapshot);
        let table = &self.pg.table;
        let query =
            format!("INSERT INTO {table} (name, data) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = $2");
        self.session.execute(&query, &[&self.workspace, &data]).await?;
        if self.holds_creation_lock {
            self.narrow_lock().await?;
        }
        Ok(())
    }

    fn segments(&self) -> Option<Arc<dyn Segments>> {
        Some(Arc::new(Journal {
            pg: self.pg.clone(),
            session: self.session.clone(),
            workspace: self.workspace.clone(),
        }))
    }
}
