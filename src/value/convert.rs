//! Converts a value to a type, as the language does for arguments and variables.
//!
//! Invariant: marks are never lost, and an error never quotes the value or a key of a marked map.

use super::unify::unify;
use super::{Data, Fields, Number, ObjectType, Step, Type, Value, ValueError};

impl Type {
    /// Whether some value of this type converts to `to`.
    pub fn converts_to(&self, to: &Type) -> bool {
        match (self, to) {
            (Type::Dynamic, _) | (_, Type::Dynamic) => true,
            (Type::String, other) | (other, Type::String) => other.is_primitive(),
            (Type::Bool, Type::Bool) | (Type::Number, Type::Number) => true,
            (Type::List(from) | Type::Set(from), Type::List(to) | Type::Set(to)) | (Type::Map(from), Type::Map(to)) => {
                from.converts_to(to)
            }
            (Type::Tuple(_), Type::List(element) | Type::Set(element)) | (Type::Object(_), Type::Map(element)) => {
                element_for(self, element).is_some_and(|element| self.parts().all(|part| part.converts_to(&element)))
            }
            (Type::Tuple(from), Type::Tuple(to)) => {
                from.len() == to.len() && from.iter().zip(to.iter()).all(|(from, to)| from.converts_to(to))
            }
            (Type::Object(from), Type::Object(to)) => to.attributes.iter().all(|(name, ty)| {
                from.attributes.get(name).map_or_else(|| to.optional.contains(name), |from| from.converts_to(ty))
            }),
            (Type::Map(from), Type::Object(to)) => {
                to.attributes.iter().all(|(name, ty)| to.optional.contains(name) || from.converts_to(ty))
            }
            _ => false,
        }
    }

    /// This type with each `Dynamic` replaced by what `source` has in that place.
    fn filled_from(&self, source: &Type) -> Type {
        match (self, source) {
            (Type::Dynamic, _) => source.clone(),
            (Type::Object(object), _) => Type::object(object.attributes.iter().map(|(name, ty)| {
                let part = if let Type::Object(from) = source { from.attributes.get(name) } else { source.element() };
                (name.clone(), ty.filled_from(part.unwrap_or(&Type::Dynamic)))
            })),
            (Type::Tuple(_), _) => {
                let mut parts = source.parts();
                self.map_parts(|ty| ty.filled_from(parts.next().unwrap_or(&Type::Dynamic)))
            }
            _ => self.map_parts(|element| element.filled_from(&unify(source.parts()).unwrap_or(Type::Dynamic))),
        }
    }
}

/// The type that the parts of a tuple or object are converted to, for a collection of `element`.
fn element_for(structure: &Type, element: &Type) -> Option<Type> {
    if *element != Type::Dynamic || structure.parts().next().is_none() {
        return Some(element.clone());
    }
    let unified = unify(structure.parts())?;
    let mixed = unified == Type::Dynamic && structure.parts().any(|part| *part != Type::Dynamic);
    (!mixed || matches!(structure, Type::Object(_))).then_some(unified)
}

impl Value {
    /// Converts as the language does for an argument, keeping marks and unknowns. O(1) for a collection of that type already.
    pub fn convert(&self, to: &Type) -> Result<Self, ValueError> {
        if *to == Type::Dynamic || self.has_type(to) {
            return Ok(self.clone());
        }
        match self.convert_data(to) {
            Ok(converted) => Ok(converted.marked(self.marks)),
            Err(error) if self.marks.is_empty() => Err(error),
            Err(error) => Err(ValueError::new(error.cause)),
        }
    }

    fn convert_data(&self, to: &Type) -> Result<Self, ValueError> {
        match (&self.data, to) {
            (Data::Null(from) | Data::Unknown(from, _), _) if from.converts_to(to) => {
                let ty = if to.has_dynamic() { to.filled_from(from) } else { to.without_optional() };
                Ok(if self.is_null() { Self::null(ty) } else { self.convert_unknown(from, ty) })
            }
            (Data::Bool(flag), Type::String) => Ok(flag.to_string().into()),
            (Data::Number(number), Type::String) => Ok(number.to_string().into()),
            (Data::String(text), Type::Number) => match Number::parse(text) {
                Some(number) => Ok(number.into()),
                None if Number::is_out_of_range(text) => {
                    Err(ValueError::new(format!("a number within the limit of {} is required", Number::RANGE)))
                }
                None => Err(ValueError::new("a number is required")),
            },
            (Data::String(text), Type::Bool) => match &**text {
                "true" | "1" => Ok(true.into()),
                "false" | "0" => Ok(false.into()),
                _ => Err(ValueError::new(r#"a bool is required; of strings, only "true" and "false" convert"#)),
            },
            (Data::List(..), Type::List(element))
            | (Data::Set(..), Type::Set(element))
            | (Data::Map(..), Type::Map(element))
                if **element == Type::Dynamic =>
            {
                Ok(self.clone())
            }
            (Data::List(from, _) | Data::Set(from, _), Type::List(element) | Type::Set(element))
            | (Data::Map(from, _), Type::Map(element)) => self.convert_collection(from, element, to),
            (Data::Tuple(_), Type::List(element) | Type::Set(element)) | (Data::Object(_), Type::Map(element)) => {
                let element = match **element {
                    Type::Dynamic => element_for(&self.ty(), element).ok_or_else(|| mixed_elements(to))?,
                    _ => Type::clone(element),
                };
                self.convert_elements(&element, to)
            }
            (Data::Tuple(items), Type::Tuple(types)) if items.len() == types.len() => {
                let items = items.iter().zip(types.iter()).enumerate();
                let items = items.map(|(at, (item, ty))| item.convert(ty).map_err(|e| e.within(self.step_to(at))));
                Ok(Self::tuple(items.collect::<Result<Vec<_>, _>>()?))
            }
            (Data::Tuple(_), Type::Tuple(types)) => {
                Err(ValueError::new(format!("a tuple of {} elements is required", types.len())))
            }
            (Data::Object(fields), Type::Object(object)) => convert_attributes(fields, object),
            (Data::Map(..), Type::Object(_)) if !self.ty().converts_to(to) => Err(self.mismatch(to)),
            (Data::Map(_, fields), Type::Object(object)) => convert_attributes(fields, object),
            _ => Err(self.mismatch(to)),
        }
    }

    fn mismatch(&self, wanted: &Type) -> ValueError {
        ValueError::new(format!("{} required, but have {}", wanted.describe(), self.ty().describe()))
    }

    /// Keeps what stays true of an unknown value: that it is not null, and the bounds on its length.
    fn convert_unknown(&self, from: &Type, to: Type) -> Self {
        if *from == to {
            return self.clone();
        }
        let known = self.refinements();
        let (min, max) = match from {
            Type::Tuple(_) | Type::Object(_) => (from.parts().count(), Some(from.parts().count())),
            _ => (known.min_length, known.max_length),
        };
        let min = if matches!(to, Type::Set(_)) { min.min(1) } else { min };
        Self::unknown(to).refine(|new| (new.not_null, new.min_length, new.max_length) = (known.not_null, min, max))
    }

    fn convert_collection(&self, from: &Type, element: &Type, to: &Type) -> Result<Self, ValueError> {
        if !from.converts_to(element) {
            // The first element can say more exactly what is wrong.
            return Err(self.convert_elements(element, to).err().unwrap_or_else(|| self.mismatch(to)));
        }
        if matches!(to, Type::List(_)) && self.known_length().is_none() {
            return Ok(Self::unknown(Type::list(element.filled_from(from))));
        }
        self.convert_elements(if *element == Type::Dynamic { from } else { element }, to)
    }

    /// Converts each child to `element`, and gathers them in a collection of the kind of `to`.
    fn convert_elements(&self, element: &Type, to: &Type) -> Result<Self, ValueError> {
        let convert_all = |items: &mut dyn Iterator<Item = &Value>, ty: &Type| {
            let items = items.enumerate().map(|(at, item)| item.convert(ty).map_err(|e| e.within(self.step_to(at))));
            items.collect::<Result<Vec<_>, _>>()
        };
        let mut items = convert_all(&mut self.children(), element)?;
        // Where `any` lies deeper in the element type, the elements may still differ.
        if !matches!(to, Type::Set(_)) && *element != Type::Dynamic && element.has_dynamic() && !items.is_empty() {
            let types: Vec<_> = items.iter().map(Self::ty).collect();
            items = convert_all(&mut items.iter(), &unify(&types).ok_or_else(|| mixed_elements(to))?)?;
        }
        match self.fields() {
            Some(fields) => Self::keyed(element, fields.keys().cloned().collect(), items),
            None => Self::sequence(to, element, items),
        }
    }

    /// A list or set, by the kind of `ty`, of items that conform to `element`.
    pub(super) fn sequence(ty: &Type, element: &Type, items: Vec<Value>) -> Result<Self, ValueError> {
        let element = shared_type(element, &items).ok_or_else(|| mixed_elements(ty))?;
        Ok(if matches!(ty, Type::Set(_)) { Self::set(element, items) } else { Self::list(element, items) })
    }

    /// A map of items that conform to `element`.
    pub(super) fn keyed(element: &Type, keys: Vec<crate::Str>, items: Vec<Value>) -> Result<Self, ValueError> {
        let element = shared_type(element, &items).ok_or_else(|| mixed_elements(&Type::map(Type::Dynamic)))?;
        Ok(Self::map(element, keys.into_iter().zip(items)))
    }
}

/// The exact type of items that all conform to `declared`, unless they differ.
fn shared_type(declared: &Type, items: &[Value]) -> Option<Type> {
    if declared.has_dynamic() {
        let mut typed = items.iter().filter(|item| !item.has_type(&Type::Dynamic));
        if let Some(ty) = typed.next().map(Value::ty) {
            return typed.all(|item| item.has_type(&ty)).then_some(ty);
        }
    }
    Some(declared.without_optional())
}

fn mixed_elements(collection: &Type) -> ValueError {
    ValueError::new(format!("all {} elements must have the same type", collection.kind()))
}

fn convert_attributes(fields: &Fields, to: &ObjectType) -> Result<Value, ValueError> {
    let attributes = to.attributes.iter().map(|(name, ty)| {
        let value = match fields.get(name) {
            Some(value) => value.convert(ty).map_err(|error| error.within(Step::Attribute(name.clone())))?,
            None if to.optional.contains(name) => Value::null(ty.without_optional()),
            None => return Err(ValueError::new(format!("attribute {name:?} is required"))),
        };
        Ok((name.clone(), value))
    });
    Ok(Value::object(attributes.collect::<Result<Vec<_>, _>>()?))
}
