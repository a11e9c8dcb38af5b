"""Checking the installation, testing it and repairing it."""

from ..demo.self_test import self_test as self_test
from ..features.doctor.diagnosis import diagnose as diagnose
