//! Collects samples of the things that are compared, and prints them.

use std::fmt;
use std::time::Instant;

/// Measurements of one thing. They are displayed as the median, with the quartiles in brackets.
#[derive(Default, Clone)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = (2 - self.median().log10().floor() as i32).clamp(0, 3) as usize;
        write!(
            f,
            "{:.digits$} ({:.digits$} to {:.digits$})",
            self.median(),
            self.quantile(0.25),
            self.quantile(0.75)
        )
    }
}

/// How long `work` takes, in milliseconds.
pub async fn time<T>(work: impl Future<Output = T>) -> f64 {
    let start = Instant::now();
    work.await;
    start.elapsed().as_secs_f64() * 1e3
}

/// Measures N things alternately, so that noise on the machine affects all of them equally.
pub async fn in_turn<const N: usize>(
    rounds: usize,
    mut measure: impl AsyncFnMut(usize) -> f64,
) -> [Samples; N] {
    let mut all = [(); N].map(|()| Samples::default());
    for _ in 0..rounds {
        for (which, samples) in all.iter_mut().enumerate() {
            samples.0.push(measure(which).await);
        }
    }
    all
}

pub async fn compare(
    rounds: usize,
    mut one: impl AsyncFnMut() -> f64,
    mut other: impl AsyncFnMut() -> f64,
) -> [Samples; 2] {
    in_turn(rounds, async |which| if which == 0 { one().await } else { other().await }).await
}

pub fn report(what: &str, other_name: &str, [own, other]: &[Samples; 2]) {
    println!("{what}: {own}; {other_name} {other}; ratio {:.3}", own.median() / other.median());
}
