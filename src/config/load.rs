//! Follows module calls from the root, and has each directory parsed and decoded once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::decode::{self, Declared, ParsedFile};
use super::files::{Files, join};
use super::parse::parse_plain;
use super::report::Report;
use super::syntax::Expr;
use super::{Config, Dialect, Module, ModuleCall, ModuleConstraints, check, constants, providers};
use crate::Str;
use crate::address::ModulePath;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Span};
use crate::value::{Type, Value};

/// Real trees are a handful of calls deep. A deeper one is a module that calls itself.
const MAX_MODULE_DEPTH: usize = 64;
/// Module blocks in the whole tree. A few files that each call the next twice would otherwise fill memory.
const MAX_MODULES: usize = 50_000;

/// What loading needs from the layers above it.
pub trait Host {
    /// The directory, from the root, of a module whose source is not a local path. `init` fetches it here.
    fn locate(&mut self, path: &ModulePath, call: &ModuleCall) -> Result<PathBuf>;
    /// Evaluates what loading needs, such as a `source`. `modules` runs from the root to the one that holds `expr`.
    fn evaluate(&mut self, modules: &[&Module], expr: &Expr) -> Result<Value>;

    fn dialect(&self) -> Dialect {
        Dialect::default()
    }

    /// Whether the root module includes its query files.
    fn reads_queries(&self) -> bool {
        false
    }
}

/// What the directory of each module declares. A module with a file that could not be parsed is absent.
pub(super) type Declarations = BTreeMap<ModulePath, Rc<Declared>>;

/// Loads the whole tree, with its warnings, or else gives every error that can be found.
pub fn load(files: Files<'_>, host: &mut dyn Host) -> Result<(Config, Diagnostics)> {
    load_in(files, Path::new("."), None, host)
}

/// The same with the module in `dir` as the root, as a test asks for at `source`.
pub fn load_in(
    files: Files<'_>,
    dir: &Path,
    source: Option<&Span>,
    host: &mut dyn Host,
) -> Result<(Config, Diagnostics)> {
    let dialect = host.dialect();
    let mut tree = Tree {
        reader: Reader::new(files, dialect),
        host,
        ancestors: Vec::new(),
        modules: BTreeMap::new(),
        declarations: BTreeMap::new(),
        is_incomplete: false,
    };
    tree.reader.reads_queries = source.is_none() && tree.host.reads_queries();
    tree.visit(ModulePath::default(), dir.to_owned(), source)?;
    let Tree { reader: Reader { mut report, texts, version_errors, .. }, modules, declarations, .. } = tree;
    version_errors.finish().or(())?;
    let mut config = Config {
        dialect,
        modules,
        files: texts,
        unconfigured_aliases: Diagnostics::default(),
        overridden_modules: Vec::new(),
    };
    providers::bind(&mut config, &declarations, &mut report);
    check::check(&mut config, &declarations, &mut report);
    let found = report.finish();
    if found.has_errors() || tree.is_incomplete { Err(found) } else { Ok((config, found)) }
}

/// Loads the root module alone, for its variables and backend. Its calls and providers are not resolved.
pub fn load_root(files: Files<'_>, dialect: Dialect) -> Result<Module> {
    let mut reader = Reader::new(files, dialect);
    let Some(declared) = reader.directory(Path::new("."), None) else { return Err(reader.report.finish()) };
    reader.version_errors.finish().or(())?;
    reader.report.finish().or(Module { dir: ".".into(), ..declared.module.clone() })
}

struct Reader<'a> {
    files: Files<'a>,
    dialect: Dialect,
    reads_queries: bool,
    decoded: HashMap<PathBuf, Option<Rc<Declared>>>,
    texts: BTreeMap<PathBuf, String>,
    report: Report,
    /// Unmet constraints on OpenTofu's version. They are given alone, since they explain any other error.
    version_errors: Report,
}

impl<'a> Reader<'a> {
    fn new(files: Files<'a>, dialect: Dialect) -> Self {
        let (report, version_errors) = Default::default();
        Self {
            files,
            dialect,
            reads_queries: false,
            decoded: HashMap::new(),
            texts: BTreeMap::new(),
            report,
            version_errors,
        }
    }

    /// `call` is the `source` that led here, for all but the root.
    fn directory(&mut self, dir: &Path, call: Option<&Span>) -> Option<Rc<Declared>> {
        if let Some(known) = self.decoded.get(dir) {
            return known.clone();
        }
        let is_root = self.decoded.is_empty();
        let declared = self.parse(dir, call).map(|files| {
            Rc::new(decode::module(files, is_root, self.dialect, &mut self.report, &mut self.version_errors))
        });
        self.decoded.insert(dir.to_owned(), declared.clone());
        declared
    }

    fn parse(&mut self, dir: &Path, call: Option<&Span>) -> Option<Vec<ParsedFile>> {
        let listed = self.files.list(dir, self.dialect).map_err(|error| Diagnostic {
            span: call.cloned(),
            ..Diagnostic::error("Cannot read module directory", format!("{}: {error}.", dir.display()))
        });
        let mut parsed = Vec::new();
        for file in self.report.found.keep(listed)? {
            let body = self.files.read(&file.path).and_then(|source| {
                self.texts.insert(file.path, source.text.clone());
                parse_plain(&source)
            });
            parsed.push(self.report.found.keep(body).map(|body| ParsedFile {
                body,
                is_override: file.is_override,
                lists: Vec::new(),
            }));
        }
        // Listing the directory has just worked.
        let queries = if self.reads_queries && call.is_none() { self.files.list_queries().ok()? } else { Vec::new() };
        for path in queries {
            let body = self.report.found.keep(self.files.read(&path).and_then(|source| parse_plain(&source)));
            parsed.push(body.map(|body| decode::query_file(body, &mut self.report)));
        }
        parsed.into_iter().collect()
    }
}

struct Tree<'a> {
    reader: Reader<'a>,
    host: &'a mut dyn Host,
    /// From the root to the module whose calls are being followed.
    ancestors: Vec<Module>,
    modules: BTreeMap<ModulePath, Module>,
    declarations: Declarations,
    /// Set when a call was not followed, since the host may fail without a message.
    is_incomplete: bool,
}

impl Tree<'_> {
    /// Fails only past a limit, where going on could take for ever.
    fn visit(&mut self, path: ModulePath, dir: PathBuf, source: Option<&Span>) -> Result<(), Diagnostic> {
        let Some(declared) = self.reader.directory(&dir, source) else { return Ok(()) };
        self.declarations.insert(path.clone(), declared.clone());
        let ignores_deprecations =
            self.ancestors.last().zip(path.0.last()).is_some_and(|(caller, call)| {
                caller.ignores_deprecations || caller.calls[call].ignore_nested_deprecations
            });
        self.ancestors.push(Module { path: path.clone(), dir, ignores_deprecations, ..declared.module.clone() });
        let checked = constants::check(&mut *self.host, &self.ancestors.iter().collect::<Vec<_>>());
        let are_constants_sound = self.reader.report.found.keep(checked).is_some();
        for (name, written) in declared.calls.iter().filter(|_| are_constants_sound) {
            self.check_limits(&written.source.span)?;
            let child = path.child(name);
            let located = self.locate(&child, declared.module.calls[name].clone(), written);
            match self.reader.report.found.keep(located) {
                Some(dir) => self.visit(child, dir, Some(&written.source.span))?,
                None => self.is_incomplete = true,
            }
        }
        self.modules.extend(self.ancestors.pop().map(|module| (path, module)));
        Ok(())
    }

    fn check_limits(&self, source: &Span) -> Result<(), Diagnostic> {
        let detail = if self.ancestors.len() > MAX_MODULE_DEPTH {
            format!(
                "Module calls may nest {MAX_MODULE_DEPTH} deep. Does this module call itself, or one that calls it?"
            )
        } else if self.declarations.len() > MAX_MODULES {
            format!("A configuration may have {MAX_MODULES} module calls in all.")
        } else {
            return Ok(());
        };
        Err(Diagnostic::error("Too many modules", detail).at(source))
    }

    /// Settles the source and version of a call in the innermost module, and finds its directory.
    fn locate(&mut self, child: &ModulePath, mut call: ModuleCall, written: &decode::WrittenCall) -> Result<PathBuf> {
        let invalid = |span, summary, detail: &str| Diagnostic::error(summary, detail).at(span);
        let source = self.text(&written.source)?.filter(|source| !source.is_empty());
        call.source = source.ok_or_else(|| invalid(&written.source.span, "Invalid module source", "It is empty."))?;
        let is_local = call.is_local();
        if let Some(version) = &written.version {
            let parsed = self.text(version)?.map(|text| ModuleConstraints::parse(&text)).transpose();
            call.version =
                parsed.map_err(|cause| invalid(&version.span, "Invalid version constraint", &(cause + ".")))?;
            if is_local && call.version.is_some() {
                let detail = "Only a module from a registry has versions, and this source is a local path.";
                return Err(invalid(&version.span, "Invalid version constraint", detail).into());
            }
        }
        let caller = self.ancestors.last_mut().expect("a call is followed from within its module");
        caller.calls.insert(call.name.clone(), call.clone());
        if is_local {
            return Ok(join(&caller.dir, call.source.replace('\\', "/")));
        }
        Ok(join(Path::new("."), self.host.locate(child, &call)?))
    }

    /// `None` for null.
    fn text(&mut self, expr: &Expr) -> Result<Option<Str>> {
        if let Some(text) = expr.as_text() {
            return Ok(Some(text.clone()));
        }
        let value = self.host.evaluate(&self.ancestors.iter().collect::<Vec<_>>(), expr)?;
        let detail = match value.convert(&Type::String) {
            _ if !value.marks_deep().is_empty() => "It may not come from a sensitive or ephemeral value.",
            Ok(text) if text.is_known() => return Ok(text.as_str().cloned()),
            Ok(_) => "It must be known before anything is planned.",
            Err(_) => "It must be a string.",
        };
        Err(Diagnostic::error("Invalid module source or version", detail).at(&expr.span).into())
    }
}
