//! Logs in to a host: with its key or certificate, then with its password, then with the agent's keys.

use std::sync::Arc;

use russh::client::{Handle, Handler, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, decode_secret_key};

use super::route::{Agent, Host, SshError};
use crate::os;

/// How many times a server may ask its questions. One that wants a new password would ask for ever.
const MOST_PROMPTS: usize = 3;

/// Read before anything is dialled, so that a mistake in them is not taken for a slow host.
pub struct Credentials<'a> {
    host: &'a Host,
    agent: Option<&'a Agent>,
    key: Option<Arc<PrivateKey>>,
    certificate: Option<Certificate>,
}

impl<'a> Credentials<'a> {
    pub fn read(host: &'a Host, agent: Option<&'a Agent>) -> Result<Self, SshError> {
        let key = host.private_key.as_deref().map(|text| private_key(host, text)).transpose()?;
        let mut certificate = None;
        if let (Some(key), Some(text)) = (&key, &host.certificate) {
            let read = Certificate::from_openssh(text.trim()).map_err(|error| host.unusable("certificate", error))?;
            if read.public_key() != key.public_key().key_data() {
                return Err(host.unusable("certificate", "it is not for the private key"));
            }
            certificate = Some(read);
        }
        Ok(Self { host, agent, key: key.map(Arc::new), certificate })
    }

    /// A new host may run its SSH server before it has its users' keys, so being turned away is not final.
    pub async fn log_in<H: Handler>(&self, server: &mut Handle<H>) -> Result<(), SshError> {
        let (host, mut tried) = (self.host, Vec::new());
        let lost = |error: russh::Error| host.not_up(error);
        if server.authenticate_none(&host.user).await.map_err(lost)?.success() {
            return Ok(());
        }
        if let Some(key) = &self.key {
            if self.with_key(server, key).await.map_err(lost)? {
                return Ok(());
            }
            tried.push(if self.certificate.is_some() { "the certificate".into() } else { "the private key".into() });
        }
        // Before the agent, whose many keys could use up the attempts that the server allows.
        if let Some(password) = &host.password {
            if self.with_password(server, password).await.map_err(lost)? {
                return Ok(());
            }
            tried.push("the password".into());
        }
        if let Some(agent) = self.agent {
            match self.with_agent(server, agent).await {
                Ok(true) => return Ok(()),
                Ok(false) => tried.push("the agent's keys".into()),
                Err(error) => tried.push(format!("the agent, which failed ({error})")),
            }
        }
        if tried.is_empty() {
            return Err(host.not_up("it wants a login, and the connection has no private_key, password or agent"));
        }
        Err(host.not_up(format!("authentication failed with {}", tried.join(" and "))))
    }

    async fn with_key<H: Handler>(&self, server: &mut Handle<H>, key: &Arc<PrivateKey>) -> Result<bool, russh::Error> {
        let key = PrivateKeyWithHashAlg::new(key.clone(), hash_for(server, key.public_key()).await);
        let answer = match &self.certificate {
            Some(certificate) => server.authenticate_openssh_cert(&self.host.user, key, certificate.clone()).await?,
            None => server.authenticate_publickey(&self.host.user, key).await?,
        };
        Ok(answer.success())
    }

    async fn with_password<H: Handler>(&self, server: &mut Handle<H>, password: &str) -> Result<bool, russh::Error> {
        if server.authenticate_password(&self.host.user, password).await?.success() {
            return Ok(true);
        }
        let mut answer = server.authenticate_keyboard_interactive_start(&self.host.user, None).await?;
        for _ in 0..MOST_PROMPTS {
            let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = &answer else { break };
            answer = server.authenticate_keyboard_interactive_respond(vec![password.into(); prompts.len()]).await?;
        }
        Ok(matches!(answer, KeyboardInteractiveAuthResponse::Success))
    }

    async fn with_agent<H: Handler>(&self, server: &mut Handle<H>, agent: &Agent) -> Result<bool, russh::keys::Error> {
        let mut client = AgentClient::connect(os::socket::Stream::connect(&agent.socket).await?);
        let mut identities = client.request_identities().await?;
        if let Some(wanted) = &agent.identity {
            put_first(&mut identities, wanted);
        }
        for identity in identities {
            let (user, hash) = (&self.host.user, hash_for(server, &identity.public_key()).await);
            let answer = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    server.authenticate_publickey_with(user, key, hash, &mut client).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    server.authenticate_certificate_with(user, certificate, hash, &mut client).await
                }
            };
            // An agent may decline to sign with one key and sign with the next.
            if answer.is_ok_and(|answer| answer.success()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn private_key(host: &Host, text: &str) -> Result<PrivateKey, SshError> {
    // A heredoc may have indented it.
    let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    decode_secret_key(&text, None).map_err(|error| {
        let cause = if matches!(error, russh::keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") {
            "it has a passphrase. Decrypt it, or add it to an SSH agent".into()
        } else if !text.contains("-----BEGIN") {
            "it must be the key itself, such as file() gives, and not a path".into()
        } else {
            error.to_string()
        };
        host.unusable("private key", cause)
    })
}

/// Only an RSA signature has a choice of hash. A server that does not say which it takes is too old for any but SHA-1.
async fn hash_for<H: Handler>(server: &Handle<H>, key: &PublicKey) -> Option<HashAlg> {
    if !key.algorithm().is_rsa() {
        return None;
    }
    server.best_supported_rsa_hash().await.ok()??
}

/// `wanted` is a key's comment or the end of one, or the path of a key.
fn put_first(identities: &mut [AgentIdentity], wanted: &str) {
    let in_file = [format!("{wanted}.pub"), wanted.into()].into_iter().find_map(|path| {
        let text = std::fs::read_to_string(path).ok()?;
        let private = || Some(decode_secret_key(&text, None).ok()?.public_key().clone());
        PublicKey::from_openssh(text.trim()).ok().or_else(private)
    });
    identities.sort_by_key(|identity| {
        let is_in_file = in_file.as_ref().is_some_and(|key| key.key_data() == identity.public_key().key_data());
        (!(is_in_file || identity.comment() == wanted), !identity.comment().ends_with(wanted))
    });
}
