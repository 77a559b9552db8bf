//! Microsoft Entra's logins, tried in OpenTofu's order: a client secret, OIDC, a managed identity, a workload identity
//! of AKS, and that of `az`. The first whose settings are complete is the one.

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{RequestBuilder, Url};
use tokio::process::Command;

use super::{Cache, METADATA_HOST, Token, ask, ask_for_token, client, field, metadata_client, post_form, read_secret};
use crate::diagnostic::Result;
use crate::os;
use crate::store::backends::settings::{Settings, expand_home, invalid, read_file};
use crate::store::backends::web;
use crate::store::slot::{BackendResult, Failure};

/// The addresses of one of Azure's clouds.
#[derive(Clone)]
pub struct AzureCloud {
    authority: String,
    /// For whom a CI system is asked to make out its proof of identity.
    proof_audience: &'static str,
    pub resource_manager: String,
    pub resource_manager_scope: String,
    /// Such as `core.windows.net`.
    pub storage_suffix: String,
}

pub struct AzureLogin {
    method: Method,
    tokens: Cache<String>,
}

enum Method {
    Application {
        token_url: String,
        client_id: String,
        proof: Proof,
    },
    ManagedIdentity {
        client_id: Option<String>,
        endpoint: Option<String>,
    },
    /// With the arguments that choose the account, and a note on any other login that was given only in part.
    Cli {
        account: Vec<String>,
        note: String,
    },
}

enum Proof {
    Secret(String),
    Token(String),
    TokenFile(std::path::PathBuf),
    /// A CI system's address that gives tokens, and the job's token for it. Azure Pipelines has a form of its own.
    Requested {
        url: Url,
        bearer: String,
        from_pipelines: bool,
    },
}

/// Most settings may come from the environment: `client_id` from `ARM_CLIENT_ID`, and so on.
fn variable(name: &str) -> String {
    format!("ARM_{}", name.to_uppercase())
}

fn text(settings: &Settings, name: &str) -> Option<String> {
    settings.text_or_env(name, &variable(name))
}

/// A setting that may also be in the file that `NAME_file_path` names.
fn text_or_file(settings: &Settings, name: &str) -> Result<Option<String>> {
    let path_name = format!("{name}_file_path");
    let Some(path) = text(settings, &path_name) else { return Ok(text(settings, name)) };
    let in_file = String::from_utf8_lossy(&read_file(&path_name, &path)?).trim().to_owned();
    if text(settings, name).is_some_and(|given| given.trim() != in_file) {
        return Err(invalid(name, format!("differs from what is in the file of {path_name:?}")));
    }
    Ok(Some(in_file))
}

impl AzureCloud {
    /// By `environment`, or by asking `metadata_host`.
    pub async fn new(settings: &Settings) -> Result<Self> {
        settings.exclusive("environment", "metadata_host")?;
        if let Some(host) = text(settings, "metadata_host") {
            let described = Self::described_by(&host).await;
            return described.map_err(|cause| invalid("metadata_host", format!("does not describe a cloud: {cause}")));
        }
        let (authority, proof_audience, resource_manager, domain) = match text(settings, "environment").as_deref() {
            None | Some("public" | "global" | "canary") => {
                ("login.microsoftonline.com", "api://AzureADTokenExchange", "azure.com", "windows.net")
            }
            Some("usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod") => (
                "login.microsoftonline.us",
                "api://AzureADTokenExchangeUSGov",
                "usgovcloudapi.net",
                "usgovcloudapi.net",
            ),
            Some("china") => {
                ("login.chinacloudapi.cn", "api://AzureADTokenExchangeChina", "chinacloudapi.cn", "chinacloudapi.cn")
            }
            Some(other) => {
                return Err(invalid("environment", format!("is {other:?}, not one of public, usgovernment and china")));
            }
        };
        Ok(Self {
            authority: format!("https://{authority}"),
            proof_audience,
            resource_manager: format!("https://management.{resource_manager}"),
            resource_manager_scope: format!("https://management.core.{domain}//.default"),
            storage_suffix: format!("core.{domain}"),
        })
    }

    async fn described_by(host: &str) -> BackendResult<Self> {
        let url = format!("https://{host}/metadata/endpoints?api-version=2023-11-01");
        let cloud = ask(client(&url)?.get(&url)).await?.json();
        let audience = cloud["authentication"]["audiences"][0].as_str();
        let audience = audience.ok_or_else(|| Failure::Backend("\"audiences\" is missing".into()))?;
        Ok(Self {
            authority: field(&cloud["authentication"], "loginEndpoint")?.into(),
            proof_audience: "api://AzureADTokenExchange",
            resource_manager: field(&cloud, "resourceManager")?.trim_end_matches('/').into(),
            resource_manager_scope: format!("{audience}/.default"),
            storage_suffix: field(&cloud["suffixes"], "storage")?.into(),
        })
    }

    fn application(&self, tenant: &str, client_id: String, proof: Proof) -> Method {
        let token_url = format!("{}/{}/oauth2/v2.0/token", self.authority.trim_end_matches('/'), web::escape(tenant));
        Method::Application { token_url, client_id, proof }
    }
}

impl AzureLogin {
    /// Reads the settings that the `azurerm` backend has for logging in, or their variables. Asks nothing of the network.
    pub fn new(settings: &Settings, cloud: &AzureCloud) -> Result<Self> {
        Ok(Self { method: Method::choose(settings, cloud)?, tokens: Cache::default() })
    }

    /// `scope` is such as `https://vault.azure.net/.default`.
    pub async fn token(&self, scope: &str) -> BackendResult<String> {
        let token = self.tokens.get(scope, self.method.fetch(scope)).await;
        token.map_err(|cause| Failure::Backend(format!("could not log in to Azure: {cause}")))
    }

    /// The subscription that `az` has selected, if that is the login.
    pub async fn subscription(&self) -> BackendResult<Option<String>> {
        let Method::Cli { note, .. } = &self.method else { return Ok(None) };
        Ok(Some(field(&az(&["show"], &[], note).await?, "id")?.into()))
    }
}

async fn az(command: &[&str], account: &[String], note: &str) -> BackendResult<serde_json::Value> {
    let printed = super::run(Command::new("az").arg("account").args(command).args(account).args(["-o", "json"])).await;
    printed.map_err(|cause| Failure::Backend(format!("{cause}. {note}")))
}

impl Method {
    fn choose(settings: &Settings, cloud: &AzureCloud) -> Result<Self> {
        for name in ["client_certificate", "client_certificate_path"] {
            if text(settings, name).is_some() {
                return Err(invalid(name, "is not supported. Use OIDC, a managed identity or a client secret"));
            }
        }
        let is_on = |name| settings.flag_or_env(name, &variable(name));
        let (tenant, client_id) = (text(settings, "tenant_id"), text_or_file(settings, "client_id")?);
        let proof = match text_or_file(settings, "client_secret")? {
            Some(secret) => Some(Proof::Secret(secret)),
            None if is_on("use_oidc")? => Proof::of_ci(settings, cloud)?,
            None => None,
        };
        let note = match (&tenant, &client_id, proof) {
            (Some(tenant), Some(id), Some(proof)) => return Ok(cloud.application(tenant, id.clone(), proof)),
            (_, _, Some(_)) => "A client secret or OIDC also needs \"tenant_id\" and \"client_id\"",
            _ if is_on("use_oidc")? => "OIDC needs \"oidc_token\", its file, or \"oidc_request_url\" and its token",
            _ => "No other login is set, such as \"client_secret\", \"use_oidc\" or \"use_msi\"",
        };

        if is_on("use_msi")? {
            return Ok(Self::ManagedIdentity {
                client_id,
                endpoint: os::variable("MSI_ENDPOINT").or(text(settings, "msi_endpoint")),
            });
        }
        if is_on("use_aks_workload_identity")? {
            let injected = |name| {
                os::variable(name)
                    .ok_or_else(|| invalid("use_aks_workload_identity", format!("needs {name} to be set")))
            };
            let proof = Proof::TokenFile(injected("AZURE_FEDERATED_TOKEN_FILE")?.into());
            return Ok(cloud.application(&injected("AZURE_TENANT_ID")?, injected("AZURE_CLIENT_ID")?, proof));
        }
        let is_given = settings.get("use_cli").is_some() || os::variable("ARM_USE_CLI").is_some();
        if is_given && !is_on("use_cli")? {
            return Err(invalid("use_cli", format!("is false. {note}")));
        }
        // `az` takes only one of the two, and a subscription implies its tenant.
        let subscription = text(settings, "subscription_id").map(|id| format!("--subscription={id}"));
        let account = subscription.or(tenant.map(|id| format!("--tenant={id}")));
        Ok(Self::Cli { account: account.into_iter().collect(), note: note.into() })
    }

    async fn fetch(&self, scope: &str) -> BackendResult<Token> {
        let resource = scope.strip_suffix("/.default").unwrap_or(scope);
        match self {
            Self::Application { token_url, client_id, proof } => {
                let mut fields = vec![("grant_type", "client_credentials"), ("client_id", client_id), ("scope", scope)];
                let text = proof.text().await?;
                if matches!(proof, Proof::Secret(_)) {
                    fields.push(("client_secret", &text));
                } else {
                    fields.push(("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"));
                    fields.push(("client_assertion", &text));
                }
                ask_for_token(post_form(token_url, &fields)?).await
            }
            Self::ManagedIdentity { client_id, endpoint } => {
                ask_for_token(managed_identity(resource, client_id.as_deref(), endpoint.as_deref())?).await
            }
            Self::Cli { account, note } => {
                let printed = az(&["get-access-token", "--resource", resource], account, note).await?;
                Ok(super::token(field(&printed, "accessToken")?, &printed))
            }
        }
    }
}

/// Each kind of host has its own way to give a token, and says which by its variables.
fn managed_identity(resource: &str, client_id: Option<&str>, endpoint: Option<&str>) -> BackendResult<RequestBuilder> {
    for (name, host) in
        [("IDENTITY_SERVER_THUMBPRINT", "Service Fabric"), ("IMDS_ENDPOINT", "Arc"), ("MSI_SECRET", "ML")]
    {
        // App Service sets the last one too.
        let is_app_service = name == "MSI_SECRET" && os::variable("IDENTITY_HEADER").is_some();
        if os::variable(name).is_some() && !is_app_service {
            return Err(Failure::Backend(format!("the managed identity of Azure {host} ({name}) is not supported")));
        }
    }
    let query = |version| {
        let chosen = client_id.map(|id| ("client_id", id));
        web::form([("api-version", version), ("resource", resource)].into_iter().chain(chosen))
    };
    let client = metadata_client()?;
    if let Some((url, secret)) = os::variable("IDENTITY_ENDPOINT").zip(os::variable("IDENTITY_HEADER")) {
        return Ok(client.get(format!("{url}?{}", query("2019-08-01"))).header("x-identity-header", secret));
    }
    const PATH: &str = "/metadata/identity/oauth2/token";
    let request = match endpoint {
        Some(like_a_machines) if like_a_machines.ends_with(PATH) => {
            client.get(format!("{like_a_machines}?{}", query("2018-02-01")))
        }
        Some(cloud_shell) => post_form(cloud_shell, &[("resource", resource)])?,
        None => client.get(format!("http://{METADATA_HOST}{PATH}?{}", query("2018-02-01"))),
    };
    Ok(request.header("metadata", "true"))
}

impl Proof {
    fn of_ci(settings: &Settings, cloud: &AzureCloud) -> Result<Option<Self>> {
        let variables = [
            "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
            "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
            "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
        ];
        let connection = settings.text("ado_service_connection_id");
        let connection = connection.or(settings.text_or_envs("ado_pipeline_service_connection_id", &variables));
        let variables = ["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"];
        let url = settings.text_or_envs("oidc_request_url", &variables);
        let variables = ["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"];
        let request = url.zip(settings.text_or_envs("oidc_request_token", &variables));

        // A service connection gives fresh tokens, so it is better than one that the job was given at its start.
        if connection.is_none() || request.is_none() {
            let variables = ["ARM_OIDC_TOKEN_FILE_PATH", "AZURE_FEDERATED_TOKEN_FILE"];
            if let Some(token) = text(settings, "oidc_token") {
                return Ok(Some(Self::Token(token.trim().into())));
            }
            if let Some(path) = settings.text_or_envs("oidc_token_file_path", &variables) {
                return Ok(Some(Self::TokenFile(expand_home(&path))));
            }
        }
        let Some((url, bearer)) = request else { return Ok(None) };
        let mut url = Url::parse(&url).map_err(|_| invalid("oidc_request_url", "is not a URL"))?;
        if let Some(id) = &connection {
            url.query_pairs_mut().append_pair("api-version", "7.1").append_pair("serviceConnectionId", id);
        } else if url.query_pairs().all(|(name, _)| name != "audience") {
            url.query_pairs_mut().append_pair("audience", cloud.proof_audience);
        }
        Ok(Some(Self::Requested { url, bearer, from_pipelines: connection.is_some() }))
    }

    async fn text(&self) -> BackendResult<String> {
        match self {
            Self::Secret(text) | Self::Token(text) => Ok(text.clone()),
            Self::TokenFile(path) => read_secret(path),
            Self::Requested { url, bearer, from_pipelines } => {
                let client = client(url.as_str())?;
                let (request, name) = match from_pipelines {
                    true => (client.post(url.clone()).header(CONTENT_LENGTH, 0), "oidcToken"),
                    false => (client.get(url.clone()), "value"),
                };
                let reply = ask(request.bearer_auth(bearer).header(CONTENT_TYPE, "application/json")).await?;
                Ok(field(&reply.json(), name)?.into())
            }
        }
    }
}
