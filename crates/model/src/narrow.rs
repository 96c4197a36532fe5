//! Decodes plans and records in 100 KB less of the probe than `serde_json` takes by itself.
//!
//! For each type, that compiles a parser, a second form as an array, and every error's text. Both
//! ends here are one version, so one parser into a `Value` and one error will do.

use serde::de::{
    self, Deserialize, Deserializer, IntoDeserializer, Visitor,
    value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
};
use serde_json::{Map, Value};

#[derive(Debug, thiserror::Error)]
#[error("it is not what this version of sandaudit writes")]
pub struct Mismatch;

impl de::Error for Mismatch {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

pub fn from_value<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Mismatch> {
    T::deserialize(Narrow(value))
}

pub fn from_slice<T: de::DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    from_value(&serde_json::from_slice(json)?).map_err(de::Error::custom)
}

struct Narrow<'a>(&'a Value);

fn entries(map: &Map<String, Value>) -> impl de::MapAccess<'_, Error = Mismatch> {
    MapDeserializer::new(map.iter().map(|(key, value)| (key.as_str(), Narrow(value))))
}

impl<'a> IntoDeserializer<'a, Mismatch> for Narrow<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

type Decoded<'a, V> = Result<<V as Visitor<'a>>::Value, Mismatch>;
type Names = &'static [&'static str];

impl<'a> Deserializer<'a> for Narrow<'a> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Decoded<'a, V> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(*truth),
            Value::Number(number) => match number.as_u64() {
                Some(number) => visitor.visit_u64(number),
                None => visitor.visit_i64(number.as_i64().ok_or(Mismatch)?),
            },
            Value::String(text) => visitor.visit_str(text),
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(Narrow)).deserialize_any(visitor)
            }
            Value::Object(map) => visitor.visit_map(entries(map)),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Decoded<'a, V> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Decoded<'a, V> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Decoded<'a, V> {
        visitor.visit_map(entries(self.0.as_object().ok_or(Mismatch)?))
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: Names, visitor: V) -> Decoded<'a, V> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: Names, visitor: V) -> Decoded<'a, V> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Object(map) => visitor.visit_enum(MapAccessDeserializer::new(entries(map))),
            _ => Err(Mismatch),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Decoded<'a, V> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct identifier
    }
}
