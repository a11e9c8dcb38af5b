"""Checking the installation, and repairing it."""

from ..features.doctor.diagnosis import diagnose as diagnose
