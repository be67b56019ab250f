#!/bin/sh
# The transfer with the nats CLI. Try it, in this folder, with: lockstep dev -- ./transfer.sh
nats req lockstep.submit "$(cat transfer.json)" --raw --no-templates --timeout 12s
