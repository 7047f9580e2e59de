/*
 * Limits the total memory of in-memory copies of files. Budgets and charges are reference-counted,
 * and any thread may use them. The release functions accept NULL.
 */
#pragma once

#include <stddef.h>

struct copy_budget;
/* One copy's part of a budget. */
struct copy_charge;

/* Returns NULL without memory. NULL then acts as a budget with no room. */
struct copy_budget *copy_budget_create(size_t bytes);
struct copy_budget *copy_budget_share(struct copy_budget *budget);
void copy_budget_release(struct copy_budget *budget);
size_t copy_budget_room(const struct copy_budget *budget);

/* NULL if there is no room. */
struct copy_charge *copy_charge_create(struct copy_budget *budget, size_t bytes);
struct copy_charge *copy_charge_share(struct copy_charge *charge);
void copy_charge_release(struct copy_charge *charge);
