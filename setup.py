"""Build the package from the facts in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_namespace_packages, setup

config = ConfigParser()
config.read("settings.ini", encoding="utf-8")
settings = config["DEFAULT"]

setup(
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"].split(),
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    packages=find_namespace_packages(include=["dam_nbdev*"]),
    package_data={"dam_nbdev": ["py.typed", "models/*"]},
    install_requires=settings["requirements"].split(),
    extras_require={name: text.split() for name, text in config["extras"].items() if name not in settings},
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
