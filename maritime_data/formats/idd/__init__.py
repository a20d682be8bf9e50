"""The India Driving Dataset, at any label level, and IDD Lite."""
