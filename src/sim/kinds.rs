//! The kinds of object that the cloud has, as a table. Schemas, plans and the API's checks all follow from it.

use super::Action;

/// What a setting holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Text,
    Secret,
    Cidr,
    /// False unless set.
    Flag,
    /// From 1 to 65,535.
    Number,
    Texts,
    Tags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Required,
    Optional,
    Default(&'static str),
    /// The cloud picks it at creation.
    Assigned,
    /// The cloud switches it on in a new object, and only the provider's create switches it off. No resource shows it.
    Preset,
}

/// When a setting can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    AtCreation,
    Anytime,
    /// The create call does not take it, so a second call must follow.
    AfterCreation,
    /// As `AfterCreation`, but an update sends it in a call of its own, and no read shows it.
    Blindly,
    /// It is the id, and an update changes it in a call of its own.
    ByRenaming,
}

impl Written {
    /// The call by which an update changes it.
    pub fn updated_by(self) -> Option<Action> {
        match self {
            Self::AtCreation => None,
            Self::Anytime | Self::AfterCreation => Some(Action::Update),
            Self::Blindly => Some(Action::SetPassword),
            Self::ByRenaming => Some(Action::Rename),
        }
    }
}

/// What a reference means for the deletion of its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDelete {
    Refuses,
    Cascades,
    /// The target need only exist when the reference is written.
    Dangles,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub usage: Usage,
    pub written: Written,
    /// The type of the object whose id it holds.
    pub refers: Option<(&'static str, OnDelete)>,
}

#[derive(Debug)]
pub struct Kind {
    pub type_name: &'static str,
    /// Ids that the server assigns start with this. With none, the id is the unique name.
    pub id_prefix: Option<&'static str>,
    /// The settings that make up its unique name, if it has one.
    pub unique: &'static [&'static str],
    /// Creating or deleting one takes this many times as long as other calls.
    pub slowness: u32,
    own_fields: &'static [Field],
}

impl Kind {
    pub fn named(type_name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.type_name == type_name)
    }

    /// Everything that its resource has, but the id.
    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.own_fields.iter().filter(|field| field.usage != Usage::Preset).chain([&TAGS])
    }

    pub fn presets(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.own_fields.iter().filter(|field| field.usage == Usage::Preset)
    }

    /// Whether its resource has the habits of one written with SDKv2: an update sends only what differs from the
    /// state, and the answer to a create or an update is the planned values, even if it failed.
    pub fn is_legacy(&self) -> bool {
        [FIREWALL, DATABASE, USER].contains(&self.type_name)
    }

    /// Whether its provider ever makes this call.
    pub fn takes(&self, action: Action) -> bool {
        match action {
            Action::Configure => self.fields().any(Field::follows_creation),
            Action::Restrict => self.presets().next().is_some(),
            Action::SetPassword | Action::Rename => self.fields().any(|it| it.written.updated_by() == Some(action)),
            _ => true,
        }
    }

    pub fn has_name(&self) -> bool {
        self.fields().any(|field| field.name == "name")
    }
}

/// `sim_target_group` as `target group`.
pub fn noun(type_name: &str) -> String {
    type_name.trim_start_matches("sim_").replace('_', " ")
}

const fn required(name: &'static str, shape: Shape) -> Field {
    Field { name, shape, usage: Usage::Required, written: Written::Anytime, refers: None }
}

const fn optional(name: &'static str, shape: Shape) -> Field {
    Field { usage: Usage::Optional, ..required(name, shape) }
}

const fn defaulted(name: &'static str, default: &'static str) -> Field {
    Field { usage: Usage::Default(default), ..required(name, Shape::Text) }
}

const fn assigned(name: &'static str) -> Field {
    Field { usage: Usage::Assigned, ..required(name, Shape::Text).fixed() }
}

impl Field {
    pub fn follows_creation(&self) -> bool {
        matches!(self.written, Written::AfterCreation | Written::Blindly)
    }

    const fn fixed(self) -> Self {
        Self { written: Written::AtCreation, ..self }
    }

    const fn second_call(self) -> Self {
        Self { written: Written::AfterCreation, ..self }
    }

    const fn refers(self, type_name: &'static str, on_delete: OnDelete) -> Self {
        Self { refers: Some((type_name, on_delete)), ..self }
    }
}

pub const NETWORK: &str = "sim_network";
pub const SUBNET: &str = "sim_subnet";
pub const GATEWAY: &str = "sim_gateway";
pub const INSTANCE: &str = "sim_instance";
pub const BUCKET: &str = "sim_bucket";
pub const LOAD_BALANCER: &str = "sim_load_balancer";
const ROLE: &str = "sim_role";
const PARAMETER: &str = "sim_parameter";
const TARGET_GROUP: &str = "sim_target_group";
const LISTENER: &str = "sim_listener";
const FIREWALL: &str = "sim_firewall";
const DATABASE: &str = "sim_database";
const USER: &str = "sim_user";

const NAME: Field = required("name", Shape::Text).fixed();
const TAGS: Field = optional("tags", Shape::Tags);
const CIDR: Field = required("cidr", Shape::Cidr).fixed();
const IN_NETWORK: Field = required("network_id", Shape::Text).fixed().refers(NETWORK, OnDelete::Refuses);
const FORWARDS: Field = required("target_group_id", Shape::Text).refers(TARGET_GROUP, OnDelete::Refuses);

pub static KINDS: [Kind; 15] = [
    Kind {
        type_name: NETWORK,
        id_prefix: Some("net"),
        unique: &[],
        slowness: 2,
        own_fields: &[NAME, CIDR, optional("dns_hostnames", Shape::Flag).second_call()],
    },
    Kind {
        type_name: SUBNET,
        id_prefix: Some("subnet"),
        unique: &[],
        slowness: 1,
        own_fields: &[NAME, IN_NETWORK, CIDR, defaulted("zone", "a").fixed()],
    },
    Kind { type_name: GATEWAY, id_prefix: Some("gw"), unique: &[], slowness: 1, own_fields: &[NAME, IN_NETWORK] },
    Kind {
        type_name: INSTANCE,
        id_prefix: Some("i"),
        unique: &[],
        slowness: 5,
        own_fields: &[
            NAME,
            required("subnet_id", Shape::Text).fixed().refers(SUBNET, OnDelete::Refuses),
            defaulted("image", "linux").fixed(),
            defaulted("size", "small"),
            optional("role", Shape::Text).refers(ROLE, OnDelete::Refuses),
            optional("parameters", Shape::Texts).refers(PARAMETER, OnDelete::Dangles),
            optional("public", Shape::Flag).fixed(),
            assigned("private_ip"),
            assigned("public_ip"),
        ],
    },
    Kind {
        type_name: ROLE,
        id_prefix: None,
        unique: &["name"],
        slowness: 1,
        own_fields: &[NAME, optional("policies", Shape::Texts).second_call()],
    },
    Kind {
        type_name: BUCKET,
        id_prefix: None,
        unique: &["name"],
        slowness: 2,
        own_fields: &[NAME, optional("versioning", Shape::Flag).second_call(), optional("force_destroy", Shape::Flag)],
    },
    Kind {
        type_name: "sim_bucket_object",
        id_prefix: None,
        unique: &["bucket", "key"],
        slowness: 1,
        own_fields: &[
            required("bucket", Shape::Text).fixed().refers(BUCKET, OnDelete::Refuses),
            required("key", Shape::Text).fixed(),
            optional("content", Shape::Text),
        ],
    },
    Kind {
        type_name: PARAMETER,
        id_prefix: None,
        unique: &["name"],
        slowness: 1,
        own_fields: &[NAME, required("value", Shape::Secret)],
    },
    Kind {
        type_name: LOAD_BALANCER,
        id_prefix: Some("lb"),
        unique: &["name"],
        slowness: 5,
        own_fields: &[
            NAME,
            required("subnet_ids", Shape::Texts).refers(SUBNET, OnDelete::Refuses),
            assigned("dns_name"),
        ],
    },
    Kind {
        type_name: TARGET_GROUP,
        id_prefix: Some("tg"),
        unique: &["name"],
        slowness: 1,
        own_fields: &[
            NAME,
            IN_NETWORK,
            required("port", Shape::Number).fixed(),
            optional("instance_ids", Shape::Texts).refers(INSTANCE, OnDelete::Dangles),
        ],
    },
    Kind {
        type_name: LISTENER,
        id_prefix: Some("listener"),
        unique: &["load_balancer_id", "port"],
        slowness: 1,
        own_fields: &[
            required("load_balancer_id", Shape::Text).fixed().refers(LOAD_BALANCER, OnDelete::Cascades),
            required("port", Shape::Number).fixed(),
            FORWARDS,
        ],
    },
    Kind {
        type_name: "sim_listener_rule",
        id_prefix: Some("rule"),
        unique: &["listener_id", "priority"],
        slowness: 1,
        own_fields: &[
            required("listener_id", Shape::Text).fixed().refers(LISTENER, OnDelete::Cascades),
            required("priority", Shape::Number).fixed(),
            required("path", Shape::Text),
            FORWARDS,
        ],
    },
    Kind {
        type_name: FIREWALL,
        id_prefix: Some("fw"),
        unique: &["name"],
        slowness: 1,
        own_fields: &[
            NAME,
            optional("ingress", Shape::Texts).second_call(),
            Field { usage: Usage::Preset, ..optional("allows_all_egress", Shape::Flag) },
        ],
    },
    Kind {
        type_name: DATABASE,
        id_prefix: None,
        unique: &["name"],
        slowness: 5,
        own_fields: &[
            NAME,
            defaulted("size", "small"),
            Field { written: Written::Blindly, ..optional("password", Shape::Secret) },
        ],
    },
    Kind {
        type_name: USER,
        id_prefix: None,
        unique: &["name"],
        slowness: 1,
        own_fields: &[Field { written: Written::ByRenaming, ..NAME }, optional("policies", Shape::Texts).second_call()],
    },
];
