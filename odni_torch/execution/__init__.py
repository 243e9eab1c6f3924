"""Devices, memory budgets, chunks, seeds, output and executors."""
