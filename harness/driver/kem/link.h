/* The connected socket of a round trip. A peer that stalls or leaves ends the worker, with the cause. */
#ifndef LINK_H
#define LINK_H

#include <stddef.h>
#include <stdint.h>

void link_attach(int socket);
void link_send(const uint8_t *data, size_t len);
/* Waits for at least one byte. Returns 0 if the peer has hung up. */
size_t link_receive_some(uint8_t *data, size_t room);
/* Returns 0 if the peer hung up where `may_end` allows it, before the first byte. */
int link_receive(uint8_t *data, size_t len, int may_end);
void link_stop_sending(void);

#endif
