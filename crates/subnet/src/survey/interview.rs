//! The questions to one switch, one after another, and what its answers add up to. No I/O and no clock.

use std::collections::{HashMap, VecDeque};
use std::mem::{Discriminant, discriminant};

use fabricwatch_model::subnet::switch::{Fan, SurveyedSwitch, SwitchHealth, SwitchPort};
use fabricwatch_model::subnet::{Guid, Node, Topology};
use fabricwatch_model::{Reading, Reason};
use fabricwatch_wire::mad::Packet;
use fabricwatch_wire::mad::switch::{Query, Refusal, Register};

use super::panel::{Chip, Socket};

const UNICAST_LIDS: std::ops::Range<u16> = 1..0xc000;
const CHIP_SENSOR: u16 = 0;
/// How often one question is put to a switch that says it is busy.
const BUSY_ATTEMPTS: u8 = 4;
/// After this many refusals of one kind of question, with no answer to any, the switch is not asked that kind again.
const MAX_REFUSALS: u8 = 4;
const NOT_OFFERED: &str = "the switch does not offer it";

/// Whether a switch has answered or refused one kind of question so far.
enum Support {
    Answers,
    TurnedDown(u8),
    Refuses(Reading<()>),
}

pub struct Interview {
    guid: Guid,
    pub lid: u16,
    sockets: Vec<Socket>,
    /// The first is the one to ask now.
    questions: VecDeque<Query>,
    busy_replies: u8,
    support_by_kind: HashMap<Discriminant<Query>, Support>,
    /// Whether the switch supports a register, by the register's id. The first reply that shows it decides.
    knows: HashMap<u32, bool>,
    health: Reading<SwitchHealth>,
}

impl Interview {
    /// One for each switch, sorted by GUID. One that cannot be asked has no questions.
    pub fn all(subnet: &Topology) -> Vec<Self> {
        let origin = subnet.at(subnet.origin).and_then(|origin| origin.port.status);
        let is_routed = origin.is_some_and(|status| status.state.is_active());
        subnet.nodes.iter().filter(|node| node.is_switch()).map(|node| Self::new(node, is_routed)).collect()
    }

    fn new(node: &Node, is_routed: bool) -> Self {
        let mut lids = node.ports.iter().filter_map(|port| Some(port.status?.lid));
        let lid = lids.next().filter(|lid| is_routed && UNICAST_LIDS.contains(lid));
        let mut interview = Self {
            guid: node.guid,
            lid: lid.unwrap_or(0),
            sockets: Vec::new(),
            questions: VecDeque::new(),
            busy_replies: 0,
            support_by_kind: HashMap::new(),
            knows: HashMap::new(),
            health: Reading::default(),
        };
        match (Chip::of(node), lid) {
            (None, _) => {
                interview.health = Reading::absent(format!(
                    "only NVIDIA's switches from Switch-IB to Quantum-3 are asked, and this one has device id {}",
                    node.device_id
                ));
            }
            (_, None) => {
                interview.health =
                    Reading::failed("it cannot be reached until a subnet manager has set up the subnet");
            }
            (Some(chip), _) => {
                interview.sockets = chip.sockets(node);
                interview.questions.push_back(Query::General);
            }
        }
        interview
    }

    /// None once the interview is over.
    pub fn question(&self) -> Option<Query> {
        self.questions.front().copied()
    }

    /// Whether the switch answered the last question with "busy". That question is asked again.
    pub fn is_busy(&self) -> bool {
        self.busy_replies > 0
    }

    /// Takes the reply to [`Self::question`], or None if none came in time.
    pub fn hear(&mut self, reply: Option<&Packet>) {
        let Some(query) = self.question() else { return };
        let Some(reply) = reply else {
            return self.end(Reading::failed(match query {
                Query::General => {
                    "the switch does not answer; if it wants a key, set `vs_key` under [subnet]"
                }
                _ => "the switch stopped answering",
            }));
        };
        let answer = query.answer(reply);
        self.busy_replies = if matches!(answer, Err(Refusal::Busy)) { self.busy_replies + 1 } else { 0 };
        match answer {
            Ok(register) => {
                self.support_by_kind.insert(discriminant(&query), Support::Answers);
                self.knows.insert(query.register(), true);
                self.questions.pop_front();
                self.note(query, Reading::Present(register));
            }
            Err(Refusal::Busy) if self.busy_replies < BUSY_ATTEMPTS => return,
            Err(Refusal::Busy) => self.end(Reading::failed("the switch is too busy to answer")),
            Err(Refusal::Unsupported) => self.end(Reading::absent("the switch refuses such requests")),
            Err(refusal) => self.turned_down(query, refusal),
        }
        self.skip_refused();
    }

    pub fn run_out_of_time(&mut self) {
        self.end(Reading::failed(
            "the time ran out before this was read; raise `deadline` or `switch_rate` under [subnet]",
        ));
    }

    pub fn finish(self) -> SurveyedSwitch {
        SurveyedSwitch { guid: self.guid, health: self.health }
    }

    /// Ends the interview, and gives `reason` as the result of every remaining question.
    fn end(&mut self, reason: Reading<()>) {
        while let Some(query) = self.questions.pop_front() {
            self.note(query, lack(&reason));
        }
    }

    fn turned_down(&mut self, query: Query, refusal: Refusal) {
        let reason: Reading<()> = match refusal {
            Refusal::UnknownRegister | Refusal::BadIndex => Reading::absent(NOT_OFFERED),
            Refusal::Other(status) => {
                Reading::failed(format!("the switch answered with error {status:#06x}"))
            }
            _ => Reading::failed("the switch's reply does not match the request"),
        };
        if refusal == Refusal::UnknownRegister {
            self.knows.entry(query.register()).or_insert(false);
        }
        let support = self.support_by_kind.entry(discriminant(&query)).or_insert(Support::TurnedDown(0));
        // If the switch has answered this kind of question for one port or fan, a refusal concerns only this one.
        if let Support::TurnedDown(times) = support {
            *times += 1;
            if refusal == Refusal::UnknownRegister || *times == MAX_REFUSALS {
                *support = Support::Refuses(reason.clone());
            }
        }
        self.questions.pop_front();
        self.note(query, lack(&reason));
    }

    fn skip_refused(&mut self) {
        while let Some(query) = self.question() {
            let answer =
                match (self.knows.get(&query.register()), self.support_by_kind.get(&discriminant(&query))) {
                    (Some(false), _) => Reading::absent(NOT_OFFERED),
                    (_, Some(Support::Refuses(reason))) => lack(reason),
                    _ => return,
                };
            self.questions.pop_front();
            self.note(query, answer);
        }
    }

    /// Puts these before all other questions.
    fn ask_next(&mut self, questions: Vec<Query>) {
        questions.into_iter().rev().for_each(|query| self.questions.push_front(query));
    }

    fn note(&mut self, query: Query, answer: Reading<Register>) {
        let Reading::Present(health) = &mut self.health else { return self.begin(answer) };
        let further = match query {
            Query::Cable(port) | Query::Signal(port) | Query::LastDown(port) | Query::Advice(port) => {
                let Ok(index) = self.sockets.binary_search_by_key(&port, |socket| socket.number) else {
                    return;
                };
                note_port(&mut health.ports[index], &self.sockets[index], query, answer)
            }
            _ => note_chassis(health, query, answer),
        };
        self.ask_next(further);
    }

    /// Takes the answer to the first question. The chassis comes before the ports, in case the time runs out.
    fn begin(&mut self, answer: Reading<Register>) {
        let general = answer.map(Register::general);
        let offers_registers = general.get().is_some_and(|general| general.offers_registers);
        let port = |socket: &Socket| SwitchPort {
            number: socket.number,
            label: socket.label.clone(),
            signal: Reading::absent("the port has no link"),
            advice: Reading::absent("no cable is plugged in"),
            ..SwitchPort::default()
        };
        self.health = general.map(|general| SwitchHealth {
            psid: general.psid,
            firmware: general.firmware,
            uptime: general.uptime,
            ports: self.sockets.iter().map(port).collect(),
            ..SwitchHealth::default()
        });
        if self.health.get().is_none() {
            return;
        }
        let chassis = [
            Query::Product,
            Query::Supplies,
            Query::FanPositions,
            Query::Temperature(CHIP_SENSOR),
            Query::Sensors,
        ];
        self.questions.extend(chassis);
        self.questions.extend(self.sockets.iter().map(|socket| Query::Cable(socket.number)));
        if !offers_registers {
            self.end(Reading::absent("the switch's firmware does not let it be read this way"));
        }
    }
}

/// Converts an absent or failed reading to another type, keeping its reason.
fn lack<T, U>(reading: &Reading<T>) -> Reading<U> {
    reading.as_ref().and_then(|_| Reading::default())
}

fn or_absent<T>(value: Option<T>, reason: impl Into<Reason>) -> Reading<T> {
    value.map_or_else(|| Reading::absent(reason), Reading::Present)
}

/// Returns the questions that follow from the answer.
fn note_chassis(health: &mut SwitchHealth, query: Query, answer: Reading<Register>) -> Vec<Query> {
    match query {
        Query::Product => health.product = answer.map(Register::product),
        Query::Supplies => health.supplies = answer.map(Register::supplies),
        Query::FanPositions => {
            let positions = answer.map(Register::fan_positions);
            let numbers = positions.get().cloned().unwrap_or_default();
            let fans = numbers.iter().map(|&number| Fan { number, ..Fan::default() });
            health.fans = positions.map(|_| fans.collect());
            let each = numbers.iter().flat_map(|&fan| [Query::FanSpeed(fan), Query::FanLimits(fan)]);
            return numbers.first().map(|_| Query::FanAlarms).into_iter().chain(each).collect();
        }
        Query::FanAlarms | Query::FanSpeed(_) | Query::FanLimits(_) => {
            note_fans(&mut health.fans, query, answer)
        }
        Query::Sensors => {
            let sensors = answer.map(Register::ambient_sensors).ok().unwrap_or_default();
            return sensors.into_iter().map(Query::Temperature).collect();
        }
        Query::Temperature(sensor) => {
            let read =
                answer.and_then(|register| or_absent(register.temperature(sensor), "its sensor reads 0"));
            match (&mut health.temperatures, read) {
                (Reading::Present(all), read) => all.extend(read.ok()),
                // The air's temperature must not hide that the chip's could not be read.
                (Reading::Failed(_), _) => {}
                (all, read) if sensor == CHIP_SENSOR || !read.is_absent() => *all = read.map(|one| vec![one]),
                _ => {}
            }
        }
        _ => {}
    }
    Vec::new()
}

fn note_fans(fans: &mut Reading<Vec<Fan>>, query: Query, answer: Reading<Register>) {
    let Reading::Present(all) = fans else { return };
    // A fan that could not be read must not look healthy, unless the switch itself says that it is.
    if answer.is_failed() && all.iter().any(|fan| fan.speed.is_none()) {
        *fans = lack(&answer);
        return;
    }
    let Some(register) = answer.ok() else { return };
    for fan in all {
        match query {
            Query::FanAlarms => fan.speed = Some(register.fan_alarm(fan.number)),
            Query::FanSpeed(number) if number == fan.number => fan.rpm = Some(register.fan_rpm()),
            Query::FanLimits(number) if number == fan.number => fan.limits_rpm = register.fan_limits(),
            _ => {}
        }
    }
}

/// Returns the questions that follow from the answer.
fn note_port(port: &mut SwitchPort, socket: &Socket, query: Query, answer: Reading<Register>) -> Vec<Query> {
    match query {
        Query::Cable(number) => {
            let cable = answer.map(|register| register.cable(socket.lanes));
            let is_empty = matches!(cable, Reading::Present(None));
            port.cable = cable.and_then(|cable| or_absent(cable, "no cable is plugged in"));
            // An empty cage is still asked why its link went down: the cable may just have been pulled.
            let further = [
                socket.linked.then_some(Query::Signal(number)),
                Some(Query::LastDown(number)),
                (!is_empty).then_some(Query::Advice(number)),
            ];
            return further.into_iter().flatten().collect();
        }
        Query::Signal(_) => port.signal = answer.map(Register::signal),
        Query::LastDown(_) => {
            port.last_down =
                answer.and_then(|register| or_absent(register.last_down(), "it has not gone down"));
        }
        Query::Advice(_) => {
            port.advice =
                answer.and_then(|register| or_absent(register.advice(), "the switch sees nothing wrong"));
        }
        _ => {}
    }
    Vec::new()
}
