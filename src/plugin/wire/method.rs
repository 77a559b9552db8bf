//! The names of the calls, which differ between the two protocols.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V5,
    V6,
}

impl Protocol {
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::V5, Self::V6].into_iter().find(|protocol| protocol.number() == number)
    }

    pub fn number(self) -> u32 {
        match self {
            Self::V5 => 5,
            Self::V6 => 6,
        }
    }
}

macro_rules! methods {
    (
        renamed { $($renamed:ident = $old:ident,)* }
        unchanged { $($unchanged:ident,)* }
        lifetime { $($lifetime:ident = $path:literal,)* }
    ) => {
        /// Named as in protocol 6.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method {
            $($renamed,)* $($unchanged,)* $($lifetime,)*
        }

        impl Method {
            const ALL: &[Self] = &[$(Self::$renamed,)* $(Self::$unchanged,)* $(Self::$lifetime,)*];

            pub fn path(self, protocol: Protocol) -> &'static str {
                match (self, protocol) {
                    $((Self::$renamed, Protocol::V5) => concat!("/tfplugin5.Provider/", stringify!($old)),)*
                    $((Self::$renamed, Protocol::V6) => concat!("/tfplugin6.Provider/", stringify!($renamed)),)*
                    $((Self::$unchanged, Protocol::V5) => concat!("/tfplugin5.Provider/", stringify!($unchanged)),)*
                    $((Self::$unchanged, Protocol::V6) => concat!("/tfplugin6.Provider/", stringify!($unchanged)),)*
                    $((Self::$lifetime, _) => $path,)*
                }
            }
        }
    };
}

methods! {
    renamed {
        GetProviderSchema = GetSchema,
        ValidateProviderConfig = PrepareProviderConfig,
        ValidateResourceConfig = ValidateResourceTypeConfig,
        ValidateDataResourceConfig = ValidateDataSourceConfig,
        ConfigureProvider = Configure,
        StopProvider = Stop,
    }
    unchanged {
        GetResourceIdentitySchemas,
        UpgradeResourceState,
        UpgradeResourceIdentity,
        ReadResource,
        PlanResourceChange,
        ApplyResourceChange,
        ImportResourceState,
        MoveResourceState,
        ReadDataSource,
        ValidateListResourceConfig,
        ListResource,
        ValidateEphemeralResourceConfig,
        OpenEphemeralResource,
        RenewEphemeralResource,
        CloseEphemeralResource,
        ValidateActionConfig,
        PlanAction,
        InvokeAction,
        GetFunctions,
        CallFunction,
    }
    lifetime {
        StreamStdio = "/plugin.GRPCStdio/StreamStdio",
        Health = "/grpc.health.v1.Health/Check",
        Shutdown = "/plugin.GRPCController/Shutdown",
    }
}

impl Method {
    pub fn from_path(path: &str, protocol: Protocol) -> Option<Self> {
        Self::ALL.iter().copied().find(|method| method.path(protocol) == path)
    }
}
