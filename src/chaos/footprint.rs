//! What one step of a life left in the APIs, and how that differs from what its twins without faults left.
//!
//! Invariants: whatever differs among the twins is no difference. A message names fields, and never their values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::oracles::{Oracle, Violation};
use crate::sim;

/// Stands for a value that differs from run to run.
const ANY: &str = "*";

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// The simulated cloud's objects, and the API's answers to the reads of the next plan.
    pub held: Vec<Trace>,
    /// The writes that the API accepted, but for those about an object that has been deleted since.
    pub writes: Vec<Trace>,
    /// The ids that the API picked.
    pub ids: BTreeSet<String>,
}

/// An object, an answer or a request.
#[derive(Clone, Debug)]
pub struct Trace {
    /// A block's address, or an API's action.
    pub kind: String,
    /// For the report only: at an API it is a guess.
    pub resource: Option<String>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    /// With dots, and without positions in lists, since an API may list in any order.
    pub path: String,
    pub value: String,
    /// It says which object is meant, and sets nothing.
    pub is_name: bool,
}

impl Trace {
    pub fn of_object(object: &sim::Object) -> Self {
        // Instances are taken together, since a key may be an id.
        static KEYS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[.*\]").expect("the pattern is valid"));
        let kind = KEYS.replace(object.address.as_ref().unwrap_or(&object.type_name), "").into_owned();
        let field = |(path, value): (&str, String)| Field { path: path.into(), value, is_name: false };
        Self { kind, resource: object.address.clone(), fields: object.written_settings().map(field).collect() }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind && self.fields == other.fields
    }
}

impl Field {
    /// Whether `other` gives the same setting, maybe in another call, where it has another path.
    fn is_given_by(&self, other: &Self) -> bool {
        let last = |field: &Self| field.path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        (self.value == ANY || self.value == other.value) && last(self) == last(other)
    }
}

/// The values that each field of each kind has, sorted, each with the resource that it is put down to.
struct Tally<'a>(BTreeMap<Place<'a>, Vec<(&'a str, &'a Option<String>)>>);

/// A kind and a path.
type Place<'a> = (&'a str, &'a str);

impl<'a> Tally<'a> {
    fn of(traces: &'a [Trace]) -> Self {
        let mut tally: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for trace in traces {
            for field in &trace.fields {
                tally.entry((&*trace.kind, &*field.path)).or_default().push((&*field.value, &trace.resource));
            }
        }
        tally.values_mut().for_each(|values| values.sort());
        Self(tally)
    }

    fn entries(&self, place: Place<'a>) -> &[(&'a str, &'a Option<String>)] {
        self.0.get(&place).map_or(&[], Vec::as_slice)
    }

    fn values(&self, place: Place<'a>) -> Vec<&'a str> {
        self.entries(place).iter().map(|(value, _)| *value).collect()
    }

    fn paths(&self, kind: &'a str) -> Vec<&'a str> {
        self.0.range((kind, "")..).take_while(|(place, _)| place.0 == kind).map(|(place, _)| place.1).collect()
    }
}

fn all_equal<T: PartialEq>(items: impl IntoIterator<Item = T>) -> bool {
    let mut items = items.into_iter();
    items.next().is_none_or(|first| items.all(|other| other == first))
}

impl Footprint {
    pub fn fields_mut(&mut self) -> impl Iterator<Item = &mut Field> {
        self.held.iter_mut().chain(&mut self.writes).flat_map(|trace| &mut trace.fields)
    }

    /// The first way in which this is not what each of `twins` left.
    pub fn difference(&self, twins: &[&Self]) -> Option<Violation> {
        let ids: BTreeSet<&str> = twins.iter().chain([&self]).flat_map(|it| &it.ids).map(String::as_str).collect();
        let mut life = self.without(&ids);
        let mut twins: Vec<Self> = twins.iter().map(|twin| twin.without(&ids)).collect();
        let changing = changing_in_writes(&twins);
        for footprint in twins.iter_mut().chain([&mut life]) {
            footprint.blank_in_writes(&changing);
        }

        let (missing, extra) = life.unmatched_writes(&twins);
        let (resource, message) = match missing.iter().find(|write| !life.makes_up_for(write, &extra)) {
            Some(write) => {
                let message =
                    format!("A run without faults had {} accepted, and this run had no such call.", write.kind);
                (write.resource.clone(), message)
            }
            None => {
                let (resource, mut message) = life.difference_in_held(&twins)?;
                if let Some(write) = missing.iter().find(|write| write.resource == resource) {
                    message += &format!(" Only that run had {} accepted.", write.kind);
                }
                (resource, message)
            }
        };
        Some(Violation { oracle: Oracle::SameAsClean, resource, message })
    }

    /// An API that counts its ids gives the twins the same ones, and another to an object that is made again.
    fn without(&self, ids: &BTreeSet<&str>) -> Self {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9A-Za-z_-]+").expect("the pattern is valid"));
        let blank = |word: &Captures<'_>| if ids.contains(&word[0]) { "<id>".into() } else { word[0].to_owned() };
        let mut footprint = self.clone();
        if !ids.is_empty() {
            for field in footprint.fields_mut() {
                field.path = WORD.replace_all(&field.path, blank).into_owned();
                field.value = WORD.replace_all(&field.value, blank).into_owned();
            }
        }
        footprint
    }

    fn blank_in_writes(&mut self, places: &BTreeSet<(String, String)>) {
        for write in &mut self.writes {
            for field in &mut write.fields {
                if places.contains(&(write.kind.clone(), field.path.clone())) {
                    field.value = ANY.into();
                }
            }
            write.fields.sort();
        }
    }

    /// The writes that every twin has and this lacks, and those of this that stand for none of them.
    fn unmatched_writes<'a>(&'a self, twins: &'a [Self]) -> (Vec<&'a Trace>, Vec<&'a Trace>) {
        let Some((first, others)) = twins.split_first() else { return Default::default() };
        let mut wanted: Vec<&Trace> = first.writes.iter().collect();
        for other in others {
            let mut theirs = other.writes.iter().collect();
            wanted.retain(|write| take_like(&mut theirs, write));
        }
        // Pairing each resource's own first leaves the right one to blame.
        let mut ours: Vec<&Trace> = self.writes.iter().collect();
        wanted.retain(|write| !take(&mut ours, |it| it.is_like(write) && it.resource == write.resource));
        wanted.retain(|write| !take_like(&mut ours, write));
        (wanted, ours)
    }

    /// Whether all that `write` sets got there by another route: an extra write carried it, or a read shows it.
    fn makes_up_for(&self, write: &Trace, extra: &[&Trace]) -> bool {
        let others = || extra.iter().copied().chain(&self.held).flat_map(|trace| &trace.fields);
        let settings: Vec<&Field> = write.fields.iter().filter(|field| !field.is_name).collect();
        // A write that only names its objects, such as an attachment, has no other route.
        !settings.is_empty() && settings.iter().all(|setting| others().any(|other| setting.is_given_by(other)))
    }

    fn difference_in_held(&self, twins: &[Self]) -> Option<(Option<String>, String)> {
        let ours = Tally::of(&self.held);
        let tallies: Vec<Tally<'_>> = twins.iter().map(|twin| Tally::of(&twin.held)).collect();
        let first = tallies.first()?;
        let places: BTreeSet<Place<'_>> = ours.0.keys().chain(first.0.keys()).copied().collect();
        for place @ (kind, path) in places {
            let (found, expected) = (ours.values(place), first.values(place));
            if found == expected {
                continue;
            }
            // A provider makes some reads only once in its life, and an object that is missing is for other oracles.
            if tallies.iter().chain([&ours]).any(|tally| tally.paths(kind).is_empty()) {
                continue;
            }
            // Where paths differ among the twins they hold ids or times, and a new one means nothing.
            if expected.is_empty() && !all_equal(tallies.iter().map(|tally| tally.paths(kind))) {
                continue;
            }
            let same_count = all_equal(tallies.iter().map(|tally| tally.entries(place).len()));
            let same_values = all_equal(tallies.iter().map(|tally| tally.values(place)));
            let (how, more, fewer) = match found.len().cmp(&expected.len()) {
                std::cmp::Ordering::Greater if same_count => ("an extra", &ours, first),
                std::cmp::Ordering::Less if same_count => ("no", first, &ours),
                std::cmp::Ordering::Equal if same_values => ("another", &ours, first),
                _ => continue,
            };
            let mut unmatched = more.entries(place).to_vec();
            for (value, resource) in fewer.entries(place) {
                take(&mut unmatched, |it| it.1 == *resource && (it.0 == *value || !same_values));
            }
            let resource = unmatched.first().and_then(|(_, resource)| (*resource).clone());
            return Some((resource, format!("Unlike after a run without faults, {kind} shows {how} {path}.")));
        }
        None
    }
}

/// The kinds and paths of the fields in writes whose values differ among the twins: generated names, secrets and times.
fn changing_in_writes(twins: &[Footprint]) -> BTreeSet<(String, String)> {
    let tallies: Vec<Tally<'_>> = twins.iter().map(|twin| Tally::of(&twin.writes)).collect();
    let places = tallies.iter().flat_map(|tally| tally.0.keys().copied());
    let changes = |place: &Place<'_>| !all_equal(tallies.iter().map(|it| BTreeSet::from_iter(it.values(*place))));
    places.filter(changes).map(|(kind, path)| (kind.into(), path.into())).collect()
}

/// Removes the first item that fits, and says whether there was one.
fn take<T>(items: &mut Vec<T>, fits: impl Fn(&T) -> bool) -> bool {
    items.iter().position(fits).map(|at| items.remove(at)).is_some()
}

fn take_like(writes: &mut Vec<&Trace>, like: &Trace) -> bool {
    take(writes, |write| write.is_like(like))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Traces are parted by `;`. One that starts with `Get` is an answer. `Id` and `Arn` are names, and `n1` is an id.
    fn footprint(text: &str) -> Footprint {
        let mut footprint = Footprint { ids: ["n1".into(), "n2".into()].into(), ..Footprint::default() };
        for trace in text.split(';') {
            let mut words = trace.split_whitespace();
            let kind = words.next().unwrap().to_owned();
            let fields = words.map(|word| {
                let (path, value) = word.split_once('=').unwrap();
                Field { path: path.into(), value: value.into(), is_name: ["Id", "Arn"].contains(&path) }
            });
            let list = if kind.starts_with("Get") { &mut footprint.held } else { &mut footprint.writes };
            list.push(Trace { kind, resource: None, fields: fields.collect() });
        }
        footprint
    }

    #[test]
    fn another_route_to_the_same_end_is_no_difference_and_another_end_is() {
        // The twins are parted by `|`.
        for (twins, life, expected) in [
            ("Set Id=n1 A=1; Get id=n1", "Set Id=n2 A=1; Get id=n2", ""),
            ("Set A=1; Get a=1 a=2", "Set A=1; Set A=1; Get a=2 a=1", ""),
            ("Set At=1; Get at=1 | Set At=2; Get at=2", "Set At=3; Get at=3", ""),
            ("Get x1=a b=1 | Get x2=a b=1", "Get x3=a b=1", ""),
            ("Set A=1; Retry B=1 | Set A=1", "Set A=1", ""),
            ("Set Id=n1 Tags.Key=k", "Tag Id=n1 Key=k", ""),
            ("Set A=1 B=0; Get x.a=1 x.b=0", "Set A=1; Get x.a=1 x.b=0", ""),
            ("Set A=1; GetAccount a=1", "Set A=1", ""),
            ("Set A=1 Password=p; Get a=1", "Set A=1; Get a=1", "had Set accepted"),
            ("Set A=1 Password=p | Set A=1 Password=q", "Set A=1", "had Set accepted"),
            ("Set Id=n1 A=1; Set Id=n2 A=1", "Set Id=n1 A=1", "had Set accepted"),
            ("Attach Id=n1 Arn=a; Get Arn=a", "Get Arn=a", "had Attach accepted"),
            ("Revoke To=all; Get id=n1", "Get id=n1 out.to=all", "an extra out.to. Only that run had Revoke accepted"),
            ("Get version=2 at=1 | Get version=2 at=2", "Get version=3 at=3", "Get shows another version"),
            ("Get id=n1 rule=r1 | Get id=n1 rule=r2", "Get id=n1", "Get shows no rule"),
        ] {
            let clean: Vec<Footprint> = twins.split('|').map(footprint).collect();
            let found = footprint(life).difference(&Vec::from_iter(&clean)).map(|it| it.message).unwrap_or_default();
            assert!(found.contains(expected) && found.is_empty() == expected.is_empty(), "{twins} / {life}: {found}");
        }
    }
}
