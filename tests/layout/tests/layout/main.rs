//! `wire` builds and reads the kernel's structures byte by byte. Here each is laid out as the C headers say, and compared.
//! Every field gets a value of its own, so that two swapped fields show.

/// The bytes of a C structure, with zeros in the fields that are not named. A value must be as wide as its field.
macro_rules! bytes {
    ($structure:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        use fabricwatch_layout::c::$structure as Structure;
        let mut bytes = vec![0; size_of::<Structure>()];
        $(
            let value = $crate::Value::bytes($value);
            assert_eq!(value.len(), $crate::width(|all: &Structure| &all.$field), stringify!($field));
            bytes[std::mem::offset_of!(Structure, $field)..][..value.len()].copy_from_slice(&value);
        )*
        bytes
    }};
}

mod connection_manager;
mod netlink;

fn width<Structure, Field>(_: fn(&Structure) -> &Field) -> usize {
    size_of::<Field>()
}

trait Value {
    fn bytes(self) -> Vec<u8>;
}

macro_rules! numbers {
    ($($number:ty),*) => {
        $(impl Value for $number {
            fn bytes(self) -> Vec<u8> {
                self.to_ne_bytes().into()
            }
        })*
    };
}
numbers!(u8, u16, u32, i32, u64);

impl<const N: usize> Value for [u8; N] {
    fn bytes(self) -> Vec<u8> {
        self.into()
    }
}

impl Value for Vec<u8> {
    fn bytes(self) -> Vec<u8> {
        self
    }
}

/// Fills up with zeros.
fn padded(start: &[u8], length: usize) -> Vec<u8> {
    [start, &vec![0; length - start.len()]].concat()
}
