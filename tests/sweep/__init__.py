"""Refuses each write of the AWS provider once, and checks that settle ends where a run without faults does.

The engine is a black box here. docs/chaos.md gives the method.
"""
