//! How much a score, or a difference between two, can be trusted.

const Z_95: f64 = 1.959_963_984_540_054;
/// For an 80% chance of seeing a difference that is there.
const Z_POWER: f64 = 0.841_621;
/// What is worth finding, where the cases so far show less.
const SMALLEST_DIFFERENCE: f64 = 0.05;

/// The 95% Wilson interval.
pub fn interval(correct: usize, total: usize) -> [f64; 2] {
    if total == 0 {
        return [0.0, 1.0];
    }
    let (n, z2) = (total as f64, Z_95 * Z_95);
    let p = correct as f64 / n;
    let spread = Z_95 * (p * (1.0 - p) / n + z2 / (4.0 * n * n)).sqrt();
    [-spread, spread].map(|side| ((p + z2 / (2.0 * n) + side) / (1.0 + z2 / n)).clamp(0.0, 1.0))
}

/// The exact two-sided p-value. In logarithms, since 2ⁿ soon overflows.
pub fn sign_test(wins: usize, losses: usize) -> f64 {
    let n = (wins + losses) as f64;
    let (mut log_term, mut sum) = (-n * std::f64::consts::LN_2, 0.0);
    for count in 0..=wins.min(losses) {
        sum += log_term.exp();
        log_term += ((n - count as f64) / (count as f64 + 1.0)).ln();
    }
    (2.0 * sum).min(1.0)
}

/// The point that a normal variable exceeds with this chance, to within 0.0005 (Abramowitz and Stegun, 26.2.23).
fn normal_quantile(chance: f64) -> f64 {
    let t = (-2.0 * chance.ln()).sqrt();
    t - (2.515517 + 0.802853 * t + 0.010328 * t * t)
        / (1.0 + 1.432788 * t + 0.189269 * t * t + 0.001308 * t * t * t)
}

/// Roughly how many cases beyond `total` would show the difference at `level`, to two digits.
pub fn more_cases(wins: usize, losses: usize, total: usize, level: f64) -> usize {
    let n = total.max(1) as f64;
    let difference = (wins.abs_diff(losses) as f64 / n).max(SMALLEST_DIFFERENCE);
    let discord = ((wins + losses) as f64 / n).max(difference);
    let root = normal_quantile(level / 2.0) * discord.sqrt()
        + Z_POWER * (discord - difference * difference).sqrt();
    let more = ((root / difference).powi(2) - n).max(10.0);
    let step = 10f64.powf(more.log10().floor() - 1.0).max(10.0);
    ((more / step).ceil() * step) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From scipy.stats.binomtest, and its proportion_ci(method="wilson").
    #[test]
    fn they_agree_with_scipy() {
        for (count, total, [low, high], p) in [
            (0, 1, [0.000000000000, 0.793450685623], 1.00000000000e+00),
            (5, 5, [0.565517535217, 1.000000000000], 6.25000000000e-02),
            (6, 6, [0.609665712098, 1.000000000000], 3.12500000000e-02),
            (8, 10, [0.490162471537, 0.943317848546], 1.09375000000e-01),
            (15, 20, [0.531299122381, 0.888138298592], 4.13894653320e-02),
            (16, 20, [0.583982567748, 0.919342337420], 1.18179321289e-02),
            (10, 20, [0.299298008198, 0.700701991802], 1.00000000000e+00),
            (160, 200, [0.739144813435, 0.849547990739], 3.38401597752e-18),
            (2600, 5000, [0.506142007440, 0.533827284482], 4.88364973752e-03),
        ] {
            let [own_low, own_high] = interval(count, total);
            assert!(
                (own_low - low).abs() < 1e-9 && (own_high - high).abs() < 1e-9,
                "{count}/{total}"
            );
            assert!((sign_test(count, total - count) / p - 1.0).abs() < 1e-8, "{count}/{total}");
        }
        assert_eq!((sign_test(0, 0), interval(0, 0)), (1.0, [0.0, 1.0]));
    }

    /// Connor's formula gives 234 pairs for 20% against 10%.
    #[test]
    fn the_cases_that_are_needed_follow_from_the_disagreements() {
        assert_eq!(more_cases(20, 10, 100, 0.05), 140);
        assert!(more_cases(20, 10, 100, 0.01) > 140 && more_cases(15, 15, 100, 0.05) > 800);
    }
}
