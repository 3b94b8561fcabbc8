/* The protocols that builds and extensions bring along, as kembench_protocol.h describes them. */
#ifndef PARTIES_H
#define PARTIES_H

#include "kembench_protocol.h"
#include "../wire.h"

/* subject.c. NULL if there is none of that name. */
const kb_protocol *find_protocol(const char *name);

/* The operations NAME-rtt of a table of protocols, which may be NULL. */
const kb_operation *round_trip_operations(const kb_protocol *protocols);
/* Answers connections on the link until the client hangs up. */
void serve_protocol(const kb_protocol *protocol);

#endif
