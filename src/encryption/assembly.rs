//! Follows the references from a target to its methods, and from those to their key providers. Asks nothing of the
//! network.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::arguments::{Evaluator, Names};
use super::keys::{self, KeySource};
use super::methods::{self, UNENCRYPTED, Unusable};
use crate::Str;
use crate::config::encryption::{Component, EncryptionBlock, Target};
use crate::diagnostic::did_you_mean;
use crate::store::settings::Settings;
use crate::store::{Cipher, Codec};

/// The block as one workspace evaluates it.
pub struct Assembly {
    block: Arc<EncryptionBlock>,
    names: Arc<Names>,
    workspace: Str,
    /// Shared by all methods, so that each key is got once.
    sources: BTreeMap<Str, Arc<KeySource>>,
}

impl Assembly {
    pub fn new(block: Arc<EncryptionBlock>, names: Arc<Names>, workspace: Str) -> Self {
        Self { block, names, workspace, sources: BTreeMap::new() }
    }

    pub fn codec(&mut self, target: &Target) -> Result<Codec, String> {
        let (block, place) = (self.block.clone(), &target.span);
        let Some(first) = &target.method else {
            return Err(format!("The block at {place} has no method. Give it one there, or in TF_ENCRYPTION"));
        };
        let mut codec = Codec::default();
        for (position, address) in [first].into_iter().chain(&target.fallbacks).enumerate() {
            let Some(method) = block.methods.get(address) else {
                let hint = did_you_mean(address, block.methods.keys());
                return Err(sentence(format!("The block at {place} uses {address}, which is not declared.{hint}")));
            };
            if &*method.kind == UNENCRYPTED {
                if target.enforced {
                    return Err(format!("The block at {place} is enforced, which forbids the unencrypted {address}"));
                }
                codec.plain_fallback = true;
                continue;
            }
            match (self.cipher(address, method), position) {
                (cipher, 0) => codec.writer = Some(cipher?),
                (Ok(cipher), _) => codec.fallbacks.push(cipher),
                // As in OpenTofu, an old passphrase may be left unset once nothing needs it.
                (Err(cause), _) => codec.fallbacks.push(Arc::new(Unusable { address: address.clone(), cause })),
            }
        }
        Ok(codec)
    }

    fn cipher(&mut self, address: &Str, method: &Component) -> Result<Arc<dyn Cipher>, String> {
        let blame = |cause| blame(address, method, cause);
        let ty = methods::arguments(&method.kind).map_err(blame)?;
        let arguments = self.evaluator().arguments(&method.body, &ty).map_err(blame)?;
        let keys = self.key_provider_in(&arguments, "keys").map_err(blame)?;
        let keys = keys.map(|address| self.source(&address, &mut Vec::new())).transpose()?;
        methods::new(address, &method.kind, &arguments, keys, &self.names.environment.dir).map_err(blame)
    }

    /// `waiting` has the providers whose chain has led here.
    fn source(&mut self, address: &Str, waiting: &mut Vec<Str>) -> Result<Arc<KeySource>, String> {
        if let Some(known) = self.sources.get(address) {
            return Ok(known.clone());
        }
        let block = self.block.clone();
        let declared = &block.key_providers[address];
        let blame = |cause| blame(address, declared, cause);
        if waiting.contains(address) {
            return Err(blame(format!("its chain is circular: {} -> {address}", waiting.join(" -> "))));
        }
        waiting.push(address.clone());
        let ty = keys::arguments(&declared.kind).map_err(blame)?;
        let arguments = self.evaluator().arguments(&declared.body, &ty).map_err(blame)?;
        let chain = self.key_provider_in(&arguments, "chain").map_err(blame)?;
        let chain = chain.map(|address| self.source(&address, waiting)).transpose()?;
        let provider = keys::new(&declared.kind, arguments, &self.names.environment.dir).map_err(blame)?;
        let stored_as = declared.alias.as_ref().unwrap_or(address);
        let source = Arc::new(KeySource::new(address, stored_as, provider, chain).map_err(blame)?);
        self.sources.insert(address.clone(), source.clone());
        Ok(source)
    }

    fn key_provider_in(&self, arguments: &Settings, name: &str) -> Result<Option<Str>, String> {
        let Some(given) = arguments.get(name) else { return Ok(None) };
        match given.as_str() {
            Some(address) if self.block.key_providers.contains_key(address) => Ok(Some(address.clone())),
            // The value is not shown: it may be a passphrase in the wrong place.
            _ => Err(format!("{name:?} must be key_provider.TYPE.NAME of one that is declared")),
        }
    }

    fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(&self.block, &self.names, &self.workspace)
    }
}

fn blame(address: &str, component: &Component, cause: String) -> String {
    sentence(format!("In {address}, at {}: {cause}", component.body.span))
}

/// The caller adds the full stop.
fn sentence(text: String) -> String {
    text.trim_end_matches(['.', '?']).into()
}
