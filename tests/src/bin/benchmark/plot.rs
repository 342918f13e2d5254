//! Compile time against run time, for both our tiers and llc's, all given the same optimised IR.

use objwright_tests::Target;
use objwright_tests::programs::{FrontEnd, IrLevel};

use crate::report::geometric_mean;
use crate::{Bench, run_time};

/// A back end's times as multiples of llc -O2's.
struct Point {
    label: String,
    colour: &'static str,
    compile: f64,
    run: f64,
}

pub fn draw(bench: &mut Bench) -> String {
    let mut points: Vec<Point> = Vec::new();
    for level in ["-O0", "-O2"] {
        let jobs = bench.clang_jobs(FrontEnd::new(Target::host(), IrLevel::O2), level);
        assert!(!jobs.is_empty(), "the plot needs a program that llc can compile");
        let compile: Vec<[f64; 2]> =
            jobs.iter().map(|&job| bench.builds.compile_costs(job).map(|cost| cost.cpu)).collect();
        let run: Vec<[f64; 2]> = jobs.iter().map(|&job| run_time::seconds(bench, job)).collect();
        for (side, (name, colour)) in [("objwright", "#c2410c"), ("llc", "#475569")].into_iter().enumerate() {
            let mean = |seconds: &[[f64; 2]]| geometric_mean(seconds.iter().map(|pair| pair[side]));
            points.push(Point { label: format!("{name} {level}"), colour, compile: mean(&compile), run: mean(&run) });
        }
    }
    let (compile_unit, run_unit) = points.last().map(|llc| (llc.compile, llc.run)).unwrap();
    for point in &mut points {
        (point.compile, point.run) = (point.compile / compile_unit, point.run / run_unit);
    }
    render(&points)
}

const LEFT: f64 = 70.0;
const RIGHT: f64 = 620.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 340.0;

fn render(points: &[Point]) -> String {
    let fastest = points.iter().map(|point| point.compile).fold(1.0, f64::min);
    let slowest = points.iter().map(|point| point.run).fold(1.0, f64::max);
    let (low, high, ceiling) = ((fastest / 2.0).ln(), 2.5_f64.ln(), (slowest * 2.0 + 0.4).ceil() / 2.0);
    let x = |compile: f64| LEFT + (RIGHT - LEFT) * (compile.ln() - low) / (high - low);
    let y = |run: f64| BOTTOM - (BOTTOM - TOP) * run / ceiling;
    let text =
        |x: f64, y: f64, style: &str, words: &str| format!(r#"<text x="{x:.0}" y="{y:.0}" {style}>{words}</text>"#);
    let grid_line = |path: String| format!(r##"<path d="{path}" stroke="#e2e8f0"/>"##);

    let mut svg = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 400" font-family="sans-serif" font-size="13" text-anchor="middle">"#.into(),
        r#"<rect width="640" height="400" fill="white"/>"#.into(),
        text((LEFT + RIGHT) / 2.0, BOTTOM + 44.0, "", "Compile time, relative to llc -O2 (log scale)"),
        text(-(TOP + BOTTOM) / 2.0, 22.0, r#"transform="rotate(-90)""#, "Run time of the code, relative to llc -O2"),
    ];
    for tick in [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0].into_iter().filter(|&tick| x(tick) >= LEFT) {
        svg.push(grid_line(format!("M{:.0} {TOP}V{BOTTOM}", x(tick))));
        svg.push(text(x(tick), BOTTOM + 18.0, "", &tick.to_string()));
    }
    for tick in (0..).map(|step| f64::from(step) / 2.0).take_while(|&tick| tick <= ceiling) {
        svg.push(grid_line(format!("M{LEFT} {:.0}H{RIGHT}", y(tick))));
        svg.push(text(LEFT - 20.0, y(tick) + 4.0, "", &format!("{tick:.1}")));
    }
    for Point { label, colour, compile, run } in points {
        let (x, y, fill) = (x(*compile), y(*run), format!(r#"fill="{colour}""#));
        svg.push(format!(r#"<circle cx="{x:.0}" cy="{y:.0}" r="6" {fill}/>"#));
        svg.push(text(x, y - 12.0, &fill, label));
        svg.push(text(x, y + 22.0, &fill, &format!("{compile:.3}, {run:.2}")));
    }
    svg.join("\n") + "\n</svg>\n"
}
