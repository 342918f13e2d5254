//! An explanation as text for a terminal.

use std::io::{self, Write};

use objwright_core::driver::explain::{Explanation, Remark, SpillStep};

/// The most values that are named beside one slot, or as live at one step.
const MOST_NAMES: usize = 8;

pub fn write(function: &Explanation, output: &mut dyn Write) -> io::Result<()> {
    let Explanation { name, convention, frame, statistics, pressure, registers, .. } = function;
    let mut lines = vec![format!("{name}: {convention}")];
    let arguments = function.arguments.iter().zip(1..).map(|(passing, number)| (format!("argument {number}"), passing));
    for (title, passing) in arguments.chain(function.result.iter().map(|passing| ("result".to_owned(), passing))) {
        lines.push(format!("  {title:<16}{}: {}", passing.ty, passing.places.join(", ")));
    }

    let mut summary = format!("{} bytes", frame.size);
    summary.extend((frame.red_zone > 0).then(|| format!(", and {} in the red zone", frame.red_zone)));
    summary.extend(frame.realignment.map(|alignment| format!(", realigned to {alignment}")));
    summary.extend(frame.is_shrink_wrapped.then_some(", made only on the paths that need it"));
    lines.push(format!("  frame           {summary}"));
    let answer = if frame.has_frame_pointer { "yes" } else { "no" };
    lines.push(format!("  frame pointer   {answer}: {}", frame.frame_pointer_reason));
    for region in &frame.regions {
        let mut names: Vec<&str> =
            region.values.iter().take(MOST_NAMES).map(|&it| function.values[it].name.as_str()).collect();
        names.extend((region.values.len() > MOST_NAMES).then_some("..."));
        let (offset, size, kind) = (region.offset, region.size, region.kind);
        lines.push(format!("    cfa{offset:<+8}{size:>6}  {kind:<20}{:<20} {}", region.name, names.join(" ")));
    }

    lines.push(match function.rounds.len() {
        0 => "  allocator       linear scan".to_owned(),
        1 => "  allocator       colouring, 1 round".to_owned(),
        rounds => format!("  allocator       colouring, {rounds} rounds"),
    });
    let ([integers, floats], [integer_room, float_room]) = (pressure, registers);
    lines.push(format!("  pressure        integer {integers} of {integer_room}, float {floats} of {float_room}"));
    lines.push(format!(
        "  spills          {} stores, {} reloads, {} recomputed",
        statistics.spills, statistics.reloads, statistics.recomputed
    ));
    lines.push(format!("  moves           {} coalesced, {} left", statistics.moves_coalesced, statistics.moves_left));
    for pass in &function.passes {
        lines.extend(
            pass.remarks
                .iter()
                .map(|remark| format!("  remark          {}: {}", pass.name, remark_text(function, remark))),
        );
    }
    for (step, number) in function.spill_steps.iter().zip(1..) {
        lines.extend(step_lines(function, step, number));
    }
    for line in lines {
        writeln!(output, "{}", line.trim_end().replace(char::is_control, "\u{fffd}"))?;
    }
    writeln!(output)
}

fn remark_text(function: &Explanation, remark: &Remark) -> String {
    let mut subject: Vec<String> = Vec::from_iter(remark.value.map(|value| function.values[value].name.clone()));
    subject.extend(remark.block.clone());
    subject.extend(remark.line.map(|line| format!("line {line}")));
    if subject.is_empty() { remark.text.clone() } else { format!("{}: {}", subject.join(", "), remark.text) }
}

/// To two places, without trailing zeros.
fn figure(number: f32) -> String {
    ((f64::from(number) * 100.0).round() / 100.0).to_string()
}

fn step_lines(function: &Explanation, step: &SpillStep, number: usize) -> Vec<String> {
    let name = |value: usize| function.values[value].name.as_str();
    let mut facts = vec![step.block.clone()];
    facts.extend(step.line.map(|line| format!("line {line}")));
    facts.push(format!("frequency {}", figure(step.frequency)));
    facts.extend(step.register.clone());
    facts.extend(step.slot.map(|slot| format!("{slot:?}")));
    let mut lines =
        vec![format!("  step {number:<11}{} {}: {}", step.action.name(), name(step.value), facts.join(", "))];

    let mut detail =
        |title: &str, text: String| lines.extend((!text.is_empty()).then(|| format!("    {title:<14}{text}")));
    let reason = &step.reason;
    let split = step.split.map(|split| format!(" (step {})", split + 1)).unwrap_or_default();
    detail(reason.cause, format!("{}{split}", reason.text));
    let costs = reason.costs.iter().map(|&(cost, amount)| format!("{cost} {}", figure(amount)));
    detail("costs", costs.collect::<Vec<String>>().join(", "));
    let rivals = reason.rivals.iter().map(|&(rival, amount)| format!("{} ({})", name(rival), figure(amount)));
    detail("kept instead", rivals.collect::<Vec<String>>().join(", "));
    let mut live: Vec<String> = step.live.iter().take(MOST_NAMES).map(|&value| name(value).to_owned()).collect();
    live.extend((step.live_count > MOST_NAMES).then(|| format!("and {} more", step.live_count - MOST_NAMES)));
    detail("also live", live.join(", "));
    lines
}
