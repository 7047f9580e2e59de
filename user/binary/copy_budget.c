#include "binary/copy_budget.h"

#include <stdatomic.h>
#include <stdlib.h>

struct copy_budget {
	atomic_size_t holders, room;
};

struct copy_charge {
	atomic_size_t holders;
	struct copy_budget *budget;
	size_t bytes;
};

struct copy_budget *copy_budget_create(size_t bytes)
{
	struct copy_budget *budget = malloc(sizeof(*budget));

	if (budget)
		*budget = (struct copy_budget){1, bytes};
	return budget;
}

struct copy_budget *copy_budget_share(struct copy_budget *budget)
{
	if (budget)
		budget->holders++;
	return budget;
}

void copy_budget_release(struct copy_budget *budget)
{
	if (budget && !--budget->holders)
		free(budget);
}

size_t copy_budget_room(const struct copy_budget *budget)
{
	return budget ? budget->room : 0;
}

struct copy_charge *copy_charge_create(struct copy_budget *budget, size_t bytes)
{
	struct copy_charge *charge = budget ? malloc(sizeof(*charge)) : NULL;
	size_t room = copy_budget_room(budget);

	while (charge && bytes <= room) {
		if (atomic_compare_exchange_weak(&budget->room, &room, room - bytes)) {
			*charge = (struct copy_charge){1, copy_budget_share(budget), bytes};
			return charge;
		}
	}
	free(charge);
	return NULL;
}

struct copy_charge *copy_charge_share(struct copy_charge *charge)
{
	if (charge)
		charge->holders++;
	return charge;
}

void copy_charge_release(struct copy_charge *charge)
{
	if (!charge || --charge->holders)
		return;
	charge->budget->room += charge->bytes;
	copy_budget_release(charge->budget);
	free(charge);
}
