#!/bin/sh
# The reference solution, which only the agent `oracle` is given.
expr 6 "*" 7 >/app/answer
