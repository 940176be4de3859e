"""Registration, measurement and reporting of benchmark cases."""
