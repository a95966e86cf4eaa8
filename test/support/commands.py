from egotsr_ros.cli.main import main


def egotsr(*words):
    return main([str(word) for word in words])
