/* The widths that a manifest has chosen, each within its range, or 0 for the usual one of params.h. */
#ifndef LATTICE_CHOICES_H
#define LATTICE_CHOICES_H

#define WIDEST_FIELD (LATTICE_Q == 3329 ? 12 : 13)

#ifndef LATTICE_ETA1
#define CHOSEN_ETA1 0
#elif LATTICE_ETA1 >= 1 && LATTICE_ETA1 <= 5
#define CHOSEN_ETA1 (LATTICE_ETA1)
#else
#error "LATTICE_ETA1 must be 1 to 5"
#endif

#ifndef LATTICE_ETA2
#define CHOSEN_ETA2 0
#elif LATTICE_ETA2 >= 1 && LATTICE_ETA2 <= 5
#define CHOSEN_ETA2 (LATTICE_ETA2)
#else
#error "LATTICE_ETA2 must be 1 to 5"
#endif

#ifndef LATTICE_DU
#define CHOSEN_DU 0
#elif LATTICE_DU >= 1 && LATTICE_DU <= WIDEST_FIELD
#define CHOSEN_DU (LATTICE_DU)
#else
#error "LATTICE_DU must be 1 to 12, or to 13 if q is 7681"
#endif

#ifndef LATTICE_DV
#define CHOSEN_DV 0
#elif LATTICE_DV >= 1 && LATTICE_DV <= WIDEST_FIELD
#define CHOSEN_DV (LATTICE_DV)
#else
#error "LATTICE_DV must be 1 to 12, or to 13 if q is 7681"
#endif

#ifndef LATTICE_DT
#define CHOSEN_DT 0
#elif LATTICE_DT >= 1 && LATTICE_DT <= WIDEST_FIELD
#define CHOSEN_DT (LATTICE_DT)
#else
#error "LATTICE_DT must be 1 to 12, or to 13 if q is 7681"
#endif

#endif
