# Opens the database to the workers on a lab's network. docs/fleet.md says when and how.
services:
  database:
    ports: ["${KEMBENCH_DATABASE_LISTEN:?give this host's address on the lab's network, as ADDRESS:5432}:5432"]
