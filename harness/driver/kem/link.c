#include "link.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "../wire.h"

static int peer = -1;

void link_attach(int socket)
{
    peer = socket;
}

static void fail_unless_interrupted(void)
{
    if (peer < 0)
        fail("no peer is attached");
    if (errno == EAGAIN)
        fail("the peer stalled");
    if (errno != EINTR)
        fail("the peer closed the connection early (%s)", strerror(errno));
}

void link_send(const uint8_t *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        const ssize_t put = send(peer, data + done, len - done, 0);
        if (put >= 0)
            done += (size_t)put;
        else
            fail_unless_interrupted();
    }
}

size_t link_receive_some(uint8_t *data, size_t room)
{
    for (;;) {
        const ssize_t got = recv(peer, data, room, 0);
        if (got >= 0)
            return (size_t)got;
        fail_unless_interrupted();
    }
}

int link_receive(uint8_t *data, size_t len, int may_end)
{
    for (size_t done = 0; done < len;) {
        const size_t got = link_receive_some(data + done, len - done);
        if (!got && may_end && !done)
            return 0;
        if (!got)
            fail("the peer closed the connection early, after %zu of %zu bytes", done, len);
        done += got;
    }
    return 1;
}

void link_stop_sending(void)
{
    shutdown(peer, SHUT_WR);
}
