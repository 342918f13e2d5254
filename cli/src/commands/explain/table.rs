//! An explanation as text for a terminal.

use std::io::{self, Write};

use objwright_core::driver::explain::Explanation;

/// The most values that are named beside one slot.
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
            region.values.iter().take(MOST_NAMES).map(|&it| function.values[it].name()).collect();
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
    for line in lines {
        writeln!(output, "{}", line.trim_end().replace(char::is_control, "\u{fffd}"))?;
    }
    writeln!(output)
}
