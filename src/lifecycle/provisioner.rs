//! A provisioner of any kind, checked against its schemas.

use super::connection::Connection;
use super::{local_exec, remote};
use crate::config::{Provisioner, ProvisionerKind};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::eval::CheckedBody;
use crate::value::Value;

pub struct CheckedProvisioner<'c> {
    provisioner: &'c Provisioner,
    pub body: CheckedBody,
    pub connection: Option<CheckedBody>,
}

impl<'c> CheckedProvisioner<'c> {
    pub fn new(provisioner: &'c Provisioner) -> Result<Self> {
        let schema = match provisioner.kind {
            ProvisionerKind::LocalExec => &local_exec::SCHEMA,
            ProvisionerKind::RemoteExec => &remote::EXEC_SCHEMA,
            ProvisionerKind::File => &remote::FILE_SCHEMA,
        };
        let mut errors = Diagnostics::default();
        let connection = provisioner.connection.as_ref().and_then(|body| errors.keep(Connection::body(body)));
        match errors.keep(CheckedBody::new(&provisioner.body, schema)) {
            Some(body) => errors.or(Self { provisioner, body, connection }),
            None => Err(errors),
        }
    }

    /// What the schema cannot say of `config`, which is a value of the body and may have unknowns.
    pub fn check(&self, config: &Value) -> Result<()> {
        let Provisioner { kind, body, .. } = self.provisioner;
        match remote::fault_in(config).filter(|_| *kind != ProvisionerKind::LocalExec) {
            Some(fault) => {
                Err(Diagnostic::error(format!("Invalid {} provisioner", kind.name()), fault).at(&body.span).into())
            }
            None => Ok(()),
        }
    }
}
