//! The cloud's API: what each request does to a world, or why it is refused.
//!
//! Invariant: a replica's lag can only cause a refusal or an old answer. What is accepted is sound on the primary too.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::kinds::{self, Field, Kind, OnDelete, Written};
use super::settings::{Setting, Settings};
use super::weather::hash;
use super::world::{Key, THROTTLING, View, World, Write};
use super::{Action, CallKey, FileError, Object};

/// In a search, the id of an object that those sought must refer to.
pub const REFERS_TO: &str = "refers_to";

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub kind: &'static Kind,
    pub action: Action,
    /// Absent for a create, and for a search that is not by id.
    pub id: Option<&'a str>,
    /// What to write or, for a search, the name and tags to match.
    pub settings: &'a Settings,
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0} does not exist")]
    NotFound(Key),
    #[error("{0} already exists")]
    AlreadyExists(Key),
    #[error("{target} is in use by {user}")]
    InUse { target: Key, user: Key },
    #[error("{bucket} still holds {object}")]
    NotEmpty { bucket: Key, object: Key },
    #[error("{0} still has a public address")]
    HasPublicAddress(Key),
    #[error("{0} has no gateway, so it cannot give out a public address")]
    NoGateway(Key),
    #[error("{cidr} is not within the range of {network}")]
    OutOfRange { cidr: String, network: Key },
    // Of all these errors, this alone tells a provider for sure that a later try is safe and may work.
    #[error("rate exceeded. NotReadyYet(throttled)")]
    Throttled,
    #[error("the request was not processed")]
    Unavailable,
    #[error("the request was sent, but no reply came")]
    NoReply,
    #[error(transparent)]
    File(#[from] FileError),
}

impl ApiError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotFound(_) => "NotFound",
            Self::AlreadyExists(_) => "AlreadyExists",
            Self::InUse { .. } | Self::HasPublicAddress(_) => "DependencyViolation",
            Self::NotEmpty { .. } => "BucketNotEmpty",
            Self::NoGateway(_) => "GatewayNotAttached",
            Self::OutOfRange { .. } => "InvalidRange",
            Self::Throttled => THROTTLING,
            Self::Unavailable => "ServiceUnavailable",
            Self::NoReply => "RequestTimeout",
            Self::File(_) => "WorldFileError",
        }
    }
}

#[derive(Debug, Default)]
pub struct Effect {
    pub reply: Vec<Object>,
    pub writes: Vec<Write>,
}

impl Effect {
    fn put(object: Object) -> Self {
        Self { writes: vec![(object.key(), Some(object.clone()))], reply: vec![object] }
    }
}

impl Request<'_> {
    /// What the request is about, whoever sends it and whenever.
    pub fn identity(&self, world: &World) -> String {
        let type_name = self.kind.type_name;
        if let Some(id) = self.id {
            return world.identity(&self.key()).map_or_else(|| format!("{type_name} {id}"), str::to_owned);
        }
        let fixed = self.kind.fields().filter(|field| field.written == Written::AtCreation);
        let fixed: Vec<_> = fixed.map(|field| self.settings.get(field.name)).collect();
        let digest = hash(serde_json::json!(fixed));
        let name = self.settings.text("name").map(str::to_owned).or_else(|| self.settings.unique_name(self.kind));
        format!("{type_name} {}#{digest:08x}", name.unwrap_or_default())
    }

    /// The object that a replica must know to serve it. For a create that refers to nothing, that is the new one.
    pub fn first_needed(&self) -> Key {
        if self.id.is_some() {
            return self.key();
        }
        let target = |field: &Field| Some(Key::new(field.refers?.0, self.settings.text(field.name)?));
        let own = || Key::new(self.kind.type_name, self.settings.text("name").unwrap_or_default());
        self.kind.fields().find_map(target).unwrap_or_else(own)
    }

    fn key(&self) -> Key {
        Key::new(self.kind.type_name, self.id.unwrap_or_default())
    }
}

/// The API as one replica serves it for one call.
pub struct Server<'a> {
    pub world: &'a World,
    pub view: View,
    pub call: &'a CallKey,
    pub address: Option<&'a str>,
}

impl Server<'_> {
    pub fn serve(&self, request: &Request<'_>) -> Result<Effect, ApiError> {
        let read = |view| self.world.get(view, &request.key()).into_iter().cloned().collect();
        let reply = match request.action {
            Action::Create => return self.create(request).map(Effect::put),
            Action::Configure | Action::Update | Action::SetPassword => return self.update(request).map(Effect::put),
            Action::Restrict => return self.restrict(request).map(Effect::put),
            Action::Rename => return self.rename(request),
            Action::Delete => return self.delete(request.key()),
            Action::Read => read(self.view),
            Action::ConsistentRead => read(View::Primary),
            Action::Search => self.search(request),
        };
        Ok(Effect { reply, writes: Vec::new() })
    }

    /// An object that exists and that this replica has heard of.
    fn find(&self, key: Key) -> Result<&Object, ApiError> {
        self.world.get(self.view, &key).and(self.world.get(View::Primary, &key)).ok_or(ApiError::NotFound(key))
    }

    /// The object that a required reference names.
    fn parent(&self, object: &Object, field: &str, type_name: &str) -> Result<&Object, ApiError> {
        self.find(Key::new(type_name, object.settings.text(field).unwrap_or_default()))
    }

    fn create(&self, request: &Request<'_>) -> Result<Object, ApiError> {
        let Request { kind, settings, .. } = *request;
        let name = settings.unique_name(kind);
        if let Some(name) = name.as_ref().filter(|name| self.world.is_name_taken(kind.type_name, name)) {
            return Err(ApiError::AlreadyExists(Key::new(kind.type_name, name)));
        }
        let mut object = Object {
            type_name: kind.type_name.to_owned(),
            id: kind.id_prefix.map_or(name.unwrap_or_default(), |prefix| self.new_id(kind, prefix)),
            identity: self.call.identity.clone(),
            address: self.address.map(str::to_owned),
            settings: settings.clone(),
        };
        for (_, target) in object.references() {
            self.find(target)?;
        }
        for preset in kind.presets() {
            object.settings.set(preset.name, Some(Setting::Flag(true)));
        }
        match kind.type_name {
            kinds::SUBNET => self.check_range(&object)?,
            kinds::INSTANCE => self.assign_addresses(&mut object)?,
            kinds::LOAD_BALANCER => {
                object.settings.set("dns_name", Some(Setting::Text(format!("{}.sim.example", object.id))));
            }
            _ => {}
        }
        Ok(object)
    }

    /// The same for the same object however many attempts it took, so that its children's identities are too.
    fn new_id(&self, kind: &Kind, prefix: &str) -> String {
        let identity = &self.call.identity;
        (self.world.skipped_ids + self.world.creates(identity)..)
            .map(|generation| format!("{prefix}-{:08x}", hash(format_args!("{identity} {generation}"))))
            .find(|id| self.world.identity(&Key::new(kind.type_name, id)).is_none())
            .expect("there are more ids than objects")
    }

    fn check_range(&self, subnet: &Object) -> Result<(), ApiError> {
        let network = self.parent(subnet, "network_id", kinds::NETWORK)?;
        match (range(network), range(subnet)) {
            (Some(outer), Some(inner)) if !outer.contains(&inner) => {
                Err(ApiError::OutOfRange { cidr: inner.to_string(), network: network.key() })
            }
            _ => Ok(()),
        }
    }

    fn assign_addresses(&self, instance: &mut Object) -> Result<(), ApiError> {
        let subnet = self.parent(instance, "subnet_id", kinds::SUBNET)?;
        let host = Ipv4Addr::from(hash(&instance.id));
        let private = range(subnet).map(|range| range.network() | (host & range.hostmask()));
        instance.settings.set("private_ip", private.map(|address| Setting::Text(address.to_string())));
        if instance.settings.is_on("public") {
            let network = Key::new(kinds::NETWORK, subnet.settings.text("network_id").unwrap_or_default());
            if !self.members(self.view, network.clone(), kinds::GATEWAY).any(|it| self.find(it.key()).is_ok()) {
                return Err(ApiError::NoGateway(network));
            }
            // A range that is reserved for documentation.
            instance.settings.set("public_ip", Some(Setting::Text(format!("203.0.113.{}", host.octets()[0]))));
        }
        Ok(())
    }

    fn update(&self, request: &Request<'_>) -> Result<Object, ApiError> {
        let before = self.find(request.key())?;
        let mut after = before.clone();
        let is_sent = |field: &&Field| match request.action {
            Action::Configure => field.follows_creation(),
            action => field.written.updated_by() == Some(action),
        };
        for field in request.kind.fields().filter(is_sent) {
            after.settings.set(field.name, request.settings.get(field.name).cloned());
        }
        let known: BTreeSet<Key> = before.references().map(|(_, target)| target).collect();
        for (_, target) in after.references().filter(|(_, target)| !known.contains(target)) {
            self.find(target)?;
        }
        Ok(after)
    }

    fn restrict(&self, request: &Request<'_>) -> Result<Object, ApiError> {
        let mut object = self.find(request.key())?.clone();
        for preset in request.kind.presets() {
            object.settings.set(preset.name, Some(Setting::Flag(false)));
        }
        Ok(object)
    }

    fn rename(&self, request: &Request<'_>) -> Result<Effect, ApiError> {
        let mut object = self.find(request.key())?.clone();
        object.id = request.settings.unique_name(request.kind).unwrap_or_default();
        if object.key() != request.key() && self.world.is_name_taken(&object.type_name, &object.id) {
            return Err(ApiError::AlreadyExists(object.key()));
        }
        object.settings.set("name", Some(Setting::Text(object.id.clone())));
        let mut effect = Effect::put(object);
        effect.writes.insert(0, (request.key(), None));
        Ok(effect)
    }

    fn delete(&self, key: Key) -> Result<Effect, ApiError> {
        let object = self.world.get(View::Primary, &key).ok_or_else(|| ApiError::NotFound(key.clone()))?;
        // A user that the replica still shows is in the way as much as one that it does not show yet.
        let views = [View::Primary, self.view];
        if object.type_name == kinds::GATEWAY {
            views.into_iter().try_for_each(|view| self.check_no_public_address(view, object))?;
        }
        let takes_contents = object.settings.is_on("force_destroy");
        let mut doomed = vec![key];
        let mut writes = Vec::new();
        while let Some(target) = doomed.pop() {
            for view in views {
                for (field, user) in self.world.referrers(view, target.clone()) {
                    match field.refers {
                        Some((kinds::BUCKET, _)) if !takes_contents => {
                            return Err(ApiError::NotEmpty { bucket: target, object: user.key() });
                        }
                        Some((kinds::BUCKET, _) | (_, OnDelete::Cascades)) => {
                            doomed.extend(matches!(view, View::Primary).then(|| user.key()));
                        }
                        Some((_, OnDelete::Refuses)) => return Err(ApiError::InUse { target, user: user.key() }),
                        Some((_, OnDelete::Dangles)) | None => {}
                    }
                }
            }
            writes.push((target, None));
        }
        Ok(Effect { reply: Vec::new(), writes })
    }

    fn check_no_public_address(&self, view: View, gateway: &Object) -> Result<(), ApiError> {
        let network = Key::new(kinds::NETWORK, gateway.settings.text("network_id").unwrap_or_default());
        if self.members(View::Primary, network.clone(), kinds::GATEWAY).any(|other| other.id != gateway.id) {
            return Ok(());
        }
        self.members(view, network, kinds::SUBNET)
            .flat_map(|subnet| self.members(view, subnet.key(), kinds::INSTANCE))
            .find(|instance| instance.settings.is_on("public"))
            .map_or(Ok(()), |instance| Err(ApiError::HasPublicAddress(instance.key())))
    }

    fn members(&self, view: View, container: Key, type_name: &'static str) -> impl Iterator<Item = &Object> {
        self.world.referrers(view, container).map(|(_, user)| user).filter(move |user| user.type_name == type_name)
    }

    fn search(&self, request: &Request<'_>) -> Vec<Object> {
        let name = request.settings.text("name");
        let matches = |object: &&Object| {
            name.is_none_or(|name| object.settings.text("name") == Some(name))
                && request.settings.tags().all(|wanted| object.settings.tags().any(|tag| tag == wanted))
        };
        let type_name = request.kind.type_name;
        match request.id.or(name.filter(|_| request.kind.id_prefix.is_none())) {
            Some(id) => {
                self.world.get(self.view, &Key::new(type_name, id)).filter(matches).into_iter().cloned().collect()
            }
            None if let Some(id) = request.settings.text(REFERS_TO) => {
                let targets = request.kind.fields().filter_map(|field| Some(Key::new(field.refers?.0, id)));
                let users = targets.flat_map(|target| self.members(self.view, target, type_name)).filter(matches);
                users.map(|user| (&user.id, user)).collect::<BTreeMap<_, _>>().into_values().cloned().collect()
            }
            None => self.world.all(self.view, type_name).filter(matches).cloned().collect(),
        }
    }
}

fn range(object: &Object) -> Option<Ipv4Net> {
    object.settings.text("cidr")?.parse().ok()
}
