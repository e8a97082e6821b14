//! The rules that span items and fields.

use super::{Cost, Counter, Estimate, FieldCost, ItemCost};
use crate::{Tokens, api::Role};

/// Measured on Claude: its instructions for citing.
const CITATIONS: Cost = Cost::new(400.0, 550.0, 900.0);

impl Counter {
    pub fn total(&self, fields: &[&FieldCost], items: &[&ItemCost]) -> Estimate {
        let items = Self::in_prompt(items);
        let mut history = self.messages(items) + self.reasoning(fields, items);
        if fields.iter().any(|field| field.clears_history) {
            history.low = 0.0;
        }
        let mut settings: Cost = fields.iter().map(|field| field.cost).sum();
        if fields.iter().any(|field| field.is_schema)
            && !has_tools(fields, items)
            && !has_system(fields, items)
        {
            settings += self.rules.output_schema.without_system;
        }
        (self.rules.request + settings + self.tools(fields, items) + history).estimate()
    }

    /// The items from the provider's last summary on. It ignores those before.
    pub fn in_prompt<'a, 'b>(items: &'a [&'b ItemCost]) -> &'a [&'b ItemCost] {
        let start = items.iter().rposition(|item| item.role == Role::Restart);
        items.get(start.unwrap_or(0)..).unwrap_or_default()
    }

    /// The part of the total that is tool definitions.
    pub fn tool_tokens(&self, fields: &[&FieldCost], items: &[&ItemCost]) -> Tokens {
        self.tools(fields, Self::in_prompt(items)).tokens()
    }

    /// The part of the total that is replayed reasoning.
    pub fn reasoning_tokens(&self, fields: &[&FieldCost], items: &[&ItemCost]) -> Tokens {
        self.reasoning(fields, Self::in_prompt(items)).tokens()
    }

    fn messages(&self, items: &[&ItemCost]) -> Cost {
        let rules = &self.rules.calls;
        let (mut total, mut cites) = (Cost::ZERO, false);
        for round in items.chunk_by(|item, next| item.role == Role::Assistant || next.role != Role::Assistant)
        {
            let (mut calls, mut parallel) = (0, rules.parallel.round);
            for item in round {
                total += item.cost;
                parallel += item.parallel;
                calls += u64::from(item.calls);
                cites |= item.cites;
            }
            if calls > 1 {
                total += parallel;
            }
        }
        if cites {
            total += CITATIONS;
        }
        if items.last().is_some_and(|item| item.has_result) {
            total += rules.after_result;
        }
        total
    }

    fn reasoning(&self, fields: &[&FieldCost], items: &[&ItemCost]) -> Cost {
        let rules = &self.rules.reasoning;
        let prompt = items.iter().rposition(|item| item.role == Role::User && !item.has_result);
        let (earlier, current) = items.split_at(prompt.unwrap_or(0));
        let sum = |items: &[&ItemCost]| items.iter().map(|item| item.reasoning).sum::<Cost>();
        let kept = fields.iter().find_map(|field| field.earlier_reasoning).unwrap_or(rules.earlier);
        sum(earlier) * kept + sum(current) * rules.current
    }

    fn tools(&self, fields: &[&FieldCost], items: &[&ItemCost]) -> Cost {
        let rules = &self.rules.tools;
        let mut total = Cost::ZERO;
        if has_tools(fields, items) {
            total =
                rules.preamble + fields.iter().map(|field| field.toolbox.declared + field.tool_option).sum();
            if !has_system(fields, items) {
                total += rules.without_system;
            }
        }
        for deferred in fields.iter().map(|field| &field.toolbox.deferred).filter(|tools| !tools.is_empty()) {
            let loads = items.iter().flat_map(|item| &item.loads);
            let found = loads.filter_map(|name| deferred.binary_search_by_key(name, |(name, _)| *name).ok());
            total += found.filter_map(|index| Some(deferred.get(index)?.1)).sum();
        }
        total
    }
}

fn has_tools(fields: &[&FieldCost], items: &[&ItemCost]) -> bool {
    fields.iter().any(|field| field.toolbox.any) || items.iter().any(|item| item.adds_tools)
}

fn has_system(fields: &[&FieldCost], items: &[&ItemCost]) -> bool {
    items.first().is_some_and(|item| item.role == Role::System) || fields.iter().any(|field| field.is_system)
}
