//! Counts, durations and sizes, read from a [`Field`] and held to a range.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::document::Value;
use super::error::Result;
use super::field::Field;

/// Up to humantime's `1year`, so that adding one to a clock cannot overflow.
const DURATIONS: RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(31_557_600);

/// From one WebAssembly page to all that a 32-bit memory can address.
const MEMORY: RangeInclusive<u64> = (64 << 10)..=(4 << 30);

impl Field<'_> {
    /// A whole number in `range`.
    pub(super) fn count(self, range: RangeInclusive<u32>) -> Result<u32> {
        let help = format!("write a whole number from {} to {}", range.start(), range.end());
        match self.value() {
            Value::Number(number) if !number.is_f64() => number
                .as_u64()
                .and_then(|count| u32::try_from(count).ok())
                .filter(|count| range.contains(count))
                .ok_or_else(|| self.error(format!("`{}` is out of range", self.key())).help(help)),
            _ => Err(self.wrong_type("a whole number").help(help + ", without quotes")),
        }
    }

    /// A duration such as `"90s"`.
    pub(super) fn duration(self) -> Result<Duration> {
        let help = "write a number and a unit, such as \"90s\", \"10m\" or \"24h\"";
        let Value::Text(text) = self.value() else {
            return Err(self.wrong_type("a duration").help(help));
        };
        let duration = humantime::parse_duration(text)
            .map_err(|_| self.error(format!("`{}` is not a duration", self.key())).help(help))?;
        if !DURATIONS.contains(&duration) {
            let error = self.error(format!("`{}` is out of range", self.key()));
            return Err(error.help("write a duration from \"1ms\" to \"1year\""));
        }
        Ok(duration)
    }

    /// An amount of memory such as `"128 MiB"`, in bytes.
    pub(super) fn memory(self) -> Result<usize> {
        let help = "write a size from \"64 KiB\" to \"4 GiB\", such as \"128 MiB\"";
        let bytes =
            match self.value() {
                Value::Number(bytes) => bytes.as_u64(),
                Value::Text(text) => Some(parse_size::parse_size(text.trim()).map_err(|_| {
                    self.error(format!("`{}` is not a size", self.key())).help(help)
                })?),
                _ => return Err(self.wrong_type("a size").help(help)),
            };
        bytes
            .filter(|bytes| MEMORY.contains(bytes))
            .and_then(|bytes| usize::try_from(bytes).ok())
            .ok_or_else(|| self.error(format!("`{}` is out of range", self.key())).help(help))
    }
}
