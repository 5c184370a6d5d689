//! A pluggable module's identity and readings.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transceiver {
    /// `SFP`, `QSFP28`, `OSFP` and so on.
    pub form: &'static str,
    pub vendor: String,
    pub part: String,
    pub serial: String,
    /// Empty for passive copper.
    pub measures: Vec<Measure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// Degrees Celsius.
    Temperature,
    /// Volts.
    Voltage,
    /// Amperes.
    Bias,
    /// Watts.
    TransmitPower,
    /// Watts.
    ReceivePower,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    pub quantity: Quantity,
    /// One for each lane, or one for the module.
    pub values: Vec<f64>,
    /// None where the module has none, or they make no sense.
    pub limits: Option<Limits>,
}

/// The module's own thresholds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub low_alarm: f64,
    pub low_warning: f64,
    pub high_warning: f64,
    pub high_alarm: f64,
}

impl Transceiver {
    pub fn measure(&self, quantity: Quantity) -> Option<&Measure> {
        self.measures.iter().find(|measure| measure.quantity == quantity)
    }

    /// The weakest light received on a lane in use, in watts. Lanes below -30 dBm count as unused, unless all lanes are
    /// that dark.
    pub fn weakest_light(&self) -> Option<f64> {
        let lanes = self.measure(Quantity::ReceivePower)?.values.iter().copied();
        lanes.clone().filter(|watts| *watts >= 1e-6).reduce(f64::min).or_else(|| lanes.reduce(f64::min))
    }
}
