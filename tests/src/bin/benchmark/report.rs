//! Prints each table as it is measured, and a Markdown summary at the end.

/// One subject, measured for us and for the peer.
pub struct Figures {
    pub subject: String,
    pub ours: f64,
    pub peer: f64,
}

/// How a ratio is formed, and the bound that it should meet.
#[derive(Clone, Copy)]
pub enum Goal {
    /// The peer's figure over ours is at least this.
    TimesAsFast(f64),
    /// Our figure over the peer's is at most this.
    AtMost(f64),
}

impl Goal {
    fn ratio(self, figures: &Figures) -> f64 {
        match self {
            Goal::TimesAsFast(_) => figures.peer / figures.ours,
            Goal::AtMost(_) => figures.ours / figures.peer,
        }
    }

    fn judge(self, ratio: f64) -> String {
        let (shown, met) = match self {
            Goal::TimesAsFast(least) => (format!("{ratio:.2} times as fast | at least {least}"), ratio >= least),
            Goal::AtMost(most) => (format!("{ratio:.3} | at most {most}"), ratio <= most),
        };
        format!("{shown} | {}", if met { "met" } else { "missed" })
    }
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

#[derive(Default)]
pub struct Report {
    summary: Vec<String>,
}

impl Report {
    /// Prints every subject's figures, in `unit`, and adds the geometric mean of their ratios to the summary.
    pub fn table(&mut self, title: &str, peer: &str, unit: &str, goal: Goal, rows: &[Figures]) {
        if rows.is_empty() {
            return;
        }
        println!("{title} ({unit})\n  {:<24}{:>14}{peer:>14}{:>10}", "", "objwright", "ratio");
        for row in rows {
            let decimals = if row.ours.fract() == 0.0 && row.peer.fract() == 0.0 { 0 } else { 3 };
            println!(
                "  {:<24}{:>14.decimals$}{:>14.decimals$}{:>10.3}",
                row.subject,
                row.ours,
                row.peer,
                goal.ratio(row)
            );
        }
        println!();
        self.summarise(title, peer, goal, rows);
    }

    /// Adds a row to the summary alone, for a goal on some of a table's subjects.
    pub fn summarise<'a>(&mut self, title: &str, peer: &str, goal: Goal, rows: impl IntoIterator<Item = &'a Figures>) {
        let ratios: Vec<f64> = rows.into_iter().map(|row| goal.ratio(row)).collect();
        if !ratios.is_empty() {
            self.summary.push(format!("| {title} | {peer} | {} |", goal.judge(geometric_mean(ratios.into_iter()))));
        }
    }

    pub fn print_summary(&self) {
        if !self.summary.is_empty() {
            println!("| Measure | Against | Ratio | Goal | |\n|---|---|---|---|---|\n{}", self.summary.join("\n"));
        }
    }
}
