//! Launches, speaks to and serves provider plugins, over protocols 5 and 6.
//!
//! Invariant: no process is started twice over. One that came up early, or to be asked for its schemas, serves the
//! next provider configuration.

mod client;
mod connection;
mod handshake;
mod io;
mod output;
mod process;
mod schema_codec;
mod schemas;
mod serve;
mod tls;
mod wire;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::OnceCell;
use tokio::task::JoinHandle;

use self::client::Client;
use self::connection::{CallError, Connection};
pub use self::output::LOG_TARGET;
use self::schemas::{Description, PluginSchemas};
pub use self::serve::{is_started_as_plugin, serve};
use self::wire::Method;
use self::wire::schema::{IdentitiesReply, SchemaReply};
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Severity};
use crate::os;
use crate::provider::{Problem, Provider};
use crate::schema::Schemas;

/// Where a plugin is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Executable(PathBuf),
    /// Already running, as `TF_REATTACH_PROVIDERS` describes it. `network` is `unix` or `tcp`.
    Running {
        protocol: u32,
        network: String,
        address: String,
    },
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Executable(path) => path.display().fmt(f),
            Self::Running { address, .. } => write!(f, "the provider running at {address}"),
        }
    }
}

/// One provider plugin, of which any number of processes can be started.
pub struct Plugin {
    source: ProviderSource,
    location: Location,
    /// Where its processes start.
    pub dir: PathBuf,
    schema_cache: Option<PathBuf>,
    schemas: OnceCell<Result<Arc<PluginSchemas>, Diagnostic>>,
    spare: Mutex<Option<Spare>>,
    connections: Mutex<Vec<Weak<Connection>>>,
}

/// A process that nobody has configured.
enum Spare {
    Starting(Launch),
    /// It has been asked for its schemas.
    Described(Arc<Connection>),
}

/// A process on its way up. The socket is needed for one connection only, so it goes when this does.
struct Launch {
    task: JoinHandle<Result<Arc<Connection>, Diagnostic>>,
    _socket_dir: tempfile::TempDir,
}

impl Launch {
    async fn finish(mut self) -> Result<Arc<Connection>, Diagnostic> {
        (&mut self.task).await.expect("plugin tasks do not panic")
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Plugin {
    /// Schemas are kept in the file `schema_cache`, if that is given. Its name must depend on the plugin's contents.
    pub fn new(source: ProviderSource, location: Location, dir: PathBuf, schema_cache: Option<PathBuf>) -> Self {
        Self {
            source,
            location,
            dir,
            schema_cache,
            schemas: OnceCell::new(),
            spare: Mutex::new(None),
            connections: Mutex::default(),
        }
    }

    /// Starts a process in the background for the next `start` to take, so that it comes up beside other work.
    pub fn warm_up(&self) {
        let mut spare = self.spare();
        if spare.is_none() {
            // `start` meets the same error again, and reports it.
            *spare = self.launch().ok().map(Spare::Starting);
        }
    }

    pub async fn schemas(&self) -> Result<Arc<dyn Schemas>, Diagnostic> {
        Ok(self.own_schemas().await?)
    }

    pub async fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        let schemas = self.own_schemas().await?;
        let spare = self.spare().take();
        let described = matches!(spare, Some(Spare::Described(_)));
        let connection = self.connect(spare).await?;
        if !described && !schemas.optional {
            self.describe(&connection).await?;
        }
        Ok(Arc::new(Client { connection, schemas }))
    }

    /// Ends each of its processes that has frozen.
    pub async fn end_frozen(&self) {
        let live: Vec<_> = self.connections().iter().filter_map(Weak::upgrade).collect();
        futures_util::future::join_all(live.into_iter().map(|connection| io::run(connection.end_if_frozen()))).await;
    }

    async fn own_schemas(&self) -> Result<Arc<PluginSchemas>, Diagnostic> {
        self.schemas.get_or_init(|| self.load_schemas()).await.clone()
    }

    async fn load_schemas(&self) -> Result<Arc<PluginSchemas>, Diagnostic> {
        let cached = self.schema_cache.as_deref().and_then(Description::load);
        if let Some(Ok(schemas)) = cached.as_ref().map(PluginSchemas::new) {
            return Ok(Arc::new(schemas));
        }
        let spare = self.spare().take();
        let connection = self.connect(spare).await?;
        let description = self.describe(&connection).await?;
        let schemas = PluginSchemas::new(&description).map_err(|error| self.no_schemas(error))?;
        *self.spare() = Some(Spare::Described(connection));
        if let Some(file) = self.schema_cache.as_deref().filter(|_| schemas.is_worth_keeping())
            && let Err(error) = description.store(file)
        {
            tracing::debug!("could not keep schemas in {}: {error}", file.display());
        }
        Ok(Arc::new(schemas))
    }

    async fn describe(&self, connection: &Arc<Connection>) -> Result<Description, Diagnostic> {
        let asked = io::run(connection.clone().call(Method::GetProviderSchema, ())).await;
        let mut schemas: SchemaReply = asked.map_err(|error| self.no_schemas(error))?;
        let mut identities = match io::run(connection.clone().call(Method::GetResourceIdentitySchemas, ())).await {
            Err(CallError::Refused { status, .. }) if status.code() == tonic::Code::Unimplemented => {
                IdentitiesReply::default()
            }
            asked => asked.map_err(|error| self.no_schemas(error))?,
        };
        let mut problems = schemas.diagnostics.drain(..).chain(identities.diagnostics.drain(..)).map(Problem::from);
        if let Some(error) = problems.find(|problem| problem.severity == Severity::Error) {
            return Err(self.no_schemas(format!("{}\n\n{}", error.summary, error.detail)));
        }
        drop(problems);
        Ok(Description { protocol: connection.protocol.number(), schemas, identities })
    }

    fn no_schemas(&self, cause: impl fmt::Display) -> Diagnostic {
        Diagnostic::error(format!("Could not read the schemas of provider {}", self.source), cause.to_string())
    }

    async fn connect(&self, spare: Option<Spare>) -> Result<Arc<Connection>, Diagnostic> {
        let connection = match spare {
            Some(Spare::Described(connection)) => return Ok(connection),
            Some(Spare::Starting(launch)) => launch.finish().await?,
            None => self.launch()?.finish().await?,
        };
        self.connections().push(Arc::downgrade(&connection));
        Ok(connection)
    }

    fn launch(&self) -> Result<Launch, Diagnostic> {
        let socket_dir = os::socket::private_dir().map_err(|error| {
            let detail = format!("Could not make a temporary directory for its socket: {error}.");
            Diagnostic::error(format!("Provider {} did not start", self.source), detail)
        })?;
        let task = io::spawn(Connection::open(
            self.source.clone(),
            self.location.clone(),
            self.dir.clone(),
            socket_dir.path().into(),
        ));
        Ok(Launch { task, _socket_dir: socket_dir })
    }

    fn connections(&self) -> MutexGuard<'_, Vec<Weak<Connection>>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spare(&self) -> MutexGuard<'_, Option<Spare>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
