"""The numbers behind each view, shared by the widget and the matplotlib figures."""
