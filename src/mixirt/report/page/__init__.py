"""The HTML report: sections made of plain blocks, and the templates that set them."""
