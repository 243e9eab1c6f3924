"""Devices, memory budgets, chunks, seeds, threads and executors."""
