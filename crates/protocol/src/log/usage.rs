//! What requests to a model have used.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Includes cached tokens.
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(default)]
    pub cached_input_tokens: u64,
    /// From the model's price, or as an outside agent reported it. Absent if it is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// What has been used since the total was `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(earlier.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(earlier.output_tokens),
            cached_input_tokens: self
                .cached_input_tokens
                .saturating_sub(earlier.cached_input_tokens),
            cost: self
                .cost
                .map(|cost| rounded(cost - earlier.cost.unwrap_or(0.0)))
                .filter(|cost| *cost > 0.0),
        }
    }

    pub fn add_cost(&mut self, cost: f64) {
        // JSON cannot hold an infinite number.
        self.cost = Some(rounded(self.cost.unwrap_or(0.0) + cost)).filter(|it| it.is_finite());
    }
}

/// Rounding to nine places keeps a sum of decimal fractions from showing as 0.30000000000000004.
fn rounded(cost: f64) -> f64 {
    (cost * 1e9).round() / 1e9
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cached_input_tokens =
            self.cached_input_tokens.saturating_add(more.cached_input_tokens);
        more.cost.into_iter().for_each(|cost| self.add_cost(cost));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_is_known_once_any_part_of_it_is() {
        let costing = |cost| Usage { input_tokens: 1, cost, ..Usage::default() };
        let mut total = costing(None);
        total += costing(None);
        assert_eq!(total.cost, None);
        [Some(0.1), None, Some(0.2)].into_iter().for_each(|cost| total += costing(cost));
        assert_eq!(total.cost, Some(0.3));
        assert_eq!(total.since(costing(Some(0.1))).cost, Some(0.2));
        assert_eq!(total.since(total), Usage::default());
    }
}
