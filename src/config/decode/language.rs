//! Decodes what a module asks of the engine that runs it: `required_version`, and the `language` block.

use super::Decoder;
use super::content::Content;
use crate::COMPATIBLE_VERSION;
use crate::config::Constraints;
use crate::config::files::is_opentofus;
use crate::config::report::Report;
use crate::config::syntax::{Attribute, Block, Expr};
use crate::diagnostic::Span;

/// The releases whose language settle follows.
const OPENTOFU: [&str; 2] = [COMPATIBLE_VERSION, "1.12.6"];
const TERRAFORM: &str = "1.15.5";

fn allows(wanted: &Constraints, release: &str) -> bool {
    wanted.allows(&release.parse().expect("a release that we follow is a version"))
}

fn require_opentofu(wanted: &Constraints, span: &Span, errors: &mut Report) {
    if !OPENTOFU.iter().any(|release| allows(wanted, release)) {
        let ours = OPENTOFU.join(" and ");
        let detail = format!("This module needs version {wanted}, and settle is compatible with OpenTofu {ours}.");
        errors.error(span, "Unsupported OpenTofu version", detail);
    }
}

impl Decoder<'_> {
    pub(super) fn required_versions(&mut self, written: &[Attribute], version_errors: &mut Report) {
        for Attribute { value, .. } in written {
            let Some((wanted, span)) = self.constraints(value) else { continue };
            if wanted == Constraints::default() {
                self.report.error(&span, "Invalid version constraint", "It is empty.");
            } else if is_opentofus(&span.source.name) {
                require_opentofu(&wanted, &span, version_errors);
            } else if !OPENTOFU.iter().chain([&TERRAFORM]).any(|release| allows(&wanted, release)) {
                // A `.tf` file does not say whose version it means, so this proves nothing.
                let detail = format!(
                    "This module asks for version {wanted}. settle follows Terraform {TERRAFORM} and OpenTofu {}, and \
                     goes on as those would.",
                    OPENTOFU.join(" and ")
                );
                self.report.warn(&span, "Required version not met", detail);
            }
        }
    }

    pub(super) fn language(&mut self, block: Block, version_errors: &mut Report) {
        let mut content = Content::new(block);
        if let Some(edition) = content.take("edition", self.report) {
            self.edition(&edition.value, "tofu2024");
        }
        if let Some(experiments) = content.take("experiments", self.report) {
            self.experiments(&experiments.value);
        }
        let mut first: Option<Span> = None;
        for block in content.blocks("compatible_with") {
            // Whatever else it holds is for other software.
            let Some(written) = Content::new(block).take("opentofu", self.report) else { continue };
            if let Some(first) = first.replace(written.name_span.clone()) {
                self.report.duplicate(&written.name_span, "argument", "opentofu", &first);
            }
            if let Some((wanted, span)) = self.constraints(&written.value) {
                require_opentofu(&wanted, &span, version_errors);
            }
        }
        content.finish(self.report);
    }

    pub(super) fn edition(&mut self, written: &Expr, only: &str) {
        if written.as_keyword().as_deref() != Some(only) {
            self.report.error(&written.span, "Unsupported language edition", format!("The only edition is {only}."));
        }
    }

    pub(super) fn experiments(&mut self, written: &Expr) {
        for experiment in self.list(written, "experiments") {
            let detail = format!("settle has no language experiments. Remove {}.", experiment.span.text());
            self.report.error(&experiment.span, "Unsupported experiment", detail);
        }
    }
}
